import { type Command, Option } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { type SubmitOptions, submissionOf } from '../../client/submit.ts';
import type { Defaults, Given } from '../../plans/defaults.ts';
import { MAX_PROMPT_BYTES } from '../../protocol/basics.ts';
import { badUsage } from '../../protocol/errors.ts';
import { type ClientFlags, choice, clientCommand, wholeNumber } from '../flags/common.ts';
import { addLimitFlags } from '../flags/durations.ts';
import {
  addBridgeChoiceFlags,
  addCodeFlags,
  addJobFlags,
  addStartFlags,
  addUndoFlags,
} from '../flags/jobs.ts';
import { print, printJson } from '../terminal/printing.ts';
import { addWaitFlags, awaitJobs, type WaitFlags } from './wait/await-jobs.ts';

interface Flags extends ClientFlags, Given<Partial<SubmitOptions>>, WaitFlags {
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

/** `[defaults]` and the tables of agents hold only for a job that starts its agent. */
async function optionsOf(
  flags: Flags,
): Promise<
  Omit<Flags, 'start' | 'check' | 'land'> & Pick<SubmitOptions, 'start' | 'check' | 'land'>
> {
  if (!flags.start)
    return { ...flags, check: flags.check || undefined, land: flags.land || undefined };
  const { readProject } = await import('../flags/project.ts');
  return (await readProject(flags.workdir)).jobOptions<Defaults>(flags);
}

async function run(given: Flags): Promise<void> {
  const prompt = await promptOf(given);
  const flags = await optionsOf(given);
  const options = { ...flags, prompt };
  if (flags.start) {
    // A job that would be refused starts no mesh.
    submissionOf(options);
    await (await import('../parts/mesh-on-demand.ts')).ensureMesh(flags);
  }
  await withMesh(flags, async (mesh) => {
    const state = await mesh.submit(options);
    const id = state.job_id;
    if (flags.detach) return flags.json ? printJson(state) : print(id);
    const paneless =
      state.target === null && state.role === null && !flags.start && flags.type !== 'loop';
    const hint = ` has no pane. It ends with "jobwire emit --job ${id} --event completed".`;
    await awaitJobs(
      mesh,
      { nextIds: async () => [id], greeting: `job ${id}${paneless ? hint : ''}` },
      flags,
    );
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
  addUndoFlags(addCodeFlags(addBridgeChoiceFlags(addStartFlags(command))));
  addLimitFlags(addWaitFlags(addJobFlags(command)), "Limits (the mesh's defaults apply):").action(
    run,
  );
}
