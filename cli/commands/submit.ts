import { type Command, Option } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import type { SubmitOptions } from '../../client/submit.ts';
import { MAX_PROMPT_BYTES } from '../../protocol/basics.ts';
import { badUsage } from '../../protocol/errors.ts';
import { type ClientFlags, choice, clientCommand, wholeNumber } from '../flags/common.ts';
import { addLimitFlags } from '../flags/durations.ts';
import { addBridgeChoiceFlags, addCodeFlags, addJobFlags, addStartFlags } from '../flags/jobs.ts';
import { print, printJson } from '../terminal/printing.ts';
import { addWaitFlags, awaitJobs, type WaitFlags } from './wait/await-jobs.ts';

interface Flags extends ClientFlags, Partial<SubmitOptions>, WaitFlags {
  readonly start?: string[];
  readonly promptFile?: string;
  readonly detach?: boolean;
}

async function promptOf({ prompt, promptFile }: Flags): Promise<string> {
  if (prompt !== undefined) return prompt;
  if (promptFile === undefined) {
    throw badUsage('Give the task with --prompt or --prompt-file. See --help.');
  }
  const { readTextFile } = await import('../../client/text-file.ts');
  return readTextFile(promptFile, '--prompt-file', MAX_PROMPT_BYTES);
}

async function run(flags: Flags): Promise<void> {
  const prompt = await promptOf(flags);
  const project =
    flags.start && (await (await import('../flags/project.ts')).readProject(flags.workdir));
  const start = project && flags.start?.map((name) => project.agent(name));
  await withMesh(flags, async (mesh) => {
    const state = await mesh.submit({ ...flags, prompt, start });
    const id = state.job_id;
    if (flags.detach) return flags.json ? printJson(state) : print(id);
    const paneless =
      state.target === null && state.role === null && !start && flags.type !== 'loop';
    const hint = ` has no pane. It ends with "jobwire emit --job ${id} --event completed".`;
    await awaitJobs(mesh, async () => [id], flags, `job ${id}${paneless ? hint : ''}`);
  });
}

export function addSubmit(program: Command): void {
  const command = clientCommand(program, 'submit', 'hand a job to an agent, and wait for it')
    .addOption(new Option('--prompt <text>', 'the task').conflicts('promptFile'))
    .option('--prompt-file <file>', 'the task, up to 256 KiB; - is standard input')
    .option('--agent-session <target>', 'the pane to type into: tmux:NAME or herdr:NAME')
    .option('--agent <kind>', 'a profile such as claude, or generic or human (default: detected)')
    .option('--workdir <folder>', "where the spool goes (default: the pane's folder, or here)")
    .option('--fresh', 'start a new conversation first')
    .option('--nudge', 'remind the agent once if it stops without a report')
    .addOption(
      choice(
        '--complete-on <what>',
        "turn-end takes the agent's last message as the result; it needs hooks",
        ['report', 'turn-end'],
      ),
    )
    .addOption(new Option('--detach', 'print the job id and do not wait').conflicts('validate'))
    .optionsGroup('Teams:')
    .addOption(
      new Option('--role <role>', 'the next ready agent with it').conflicts('agentSession'),
    )
    .addOption(choice('--type <type>', 'a loop is reviewed until it passes', ['job', 'loop']))
    .option('--reviewer <kind>', "the kind of a loop's reviewer (default: detected)")
    .option('--reviewer-session <target>', "the pane of a loop's reviewer")
    .option('--max-rounds <number>', 'how many reviews a loop may take (default: 3)', wholeNumber)
    .optionsGroup('Starting an agent:');
  addCodeFlags(addBridgeChoiceFlags(addStartFlags(command)));
  addLimitFlags(addWaitFlags(addJobFlags(command)), "Limits (the mesh's defaults apply):").action(
    run,
  );
}
