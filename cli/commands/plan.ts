import { type Command, Option } from 'commander';
import { choice, clientCommand, repeated } from '../flags/common.ts';
import { addLimitFlags } from '../flags/durations.ts';
import { addGroupLimitFlags } from '../flags/groups.ts';
import { addBridgeChoiceFlags, addCodeFlags, addStartFlags, addUndoFlags } from '../flags/jobs.ts';
import { addWaitFlags } from './wait/await-jobs.ts';

export function addPlan(program: Command): void {
  const command = clientCommand(
    program,
    'plan <file>',
    'run each open task of a checklist as a job, and wait for them',
  )
    .option('--group <name>', "each job is called GROUP.ID (default: the file's name)")
    .option('--dry-run', 'show the order and the settings, and submit nothing')
    .addOption(new Option('--detach', 'print the group and do not wait').conflicts('validate'))
    .option('--preflight', 'first try the logins, the setup and the check on the base (default)')
    .option('--no-preflight', 'skip that')
    .option(
      '--workdir <folder>',
      'where the agents work, or what their worktrees are of (default: here)',
    )
    .option('--after <id>', 'start once that job has completed (repeatable)', repeated)
    .option(
      '--reserve <path>',
      'each task waits for this path, and keeps it to its end (repeatable)',
      repeated,
    )
    .option('--nudge', 'remind an agent once if it stops without a report')
    .addOption(
      choice('--complete-on <what>', "turn-end takes the agent's last message as its result", [
        'report',
        'turn-end',
      ]),
    );
  addUndoFlags(addCodeFlags(addBridgeChoiceFlags(addStartFlags(addGroupLimitFlags(command)))));
  addLimitFlags(addWaitFlags(command), "Limits of each task (the mesh's defaults apply):")
    .addHelpText(
      'after',
      '\nThe file is a Markdown checklist, an export of beads, or the output of "gh issue list --json".\n- is standard input. Flags win over [defaults] in jobwire.toml.',
    )
    .action(async (file: string, flags) => (await import('./plan/run.ts')).runPlan(file, flags));
}
