import { type Command, InvalidArgumentError } from 'commander';
import { aboveZero, repeated, wholeNumber } from './common.ts';
import { millisecondsFlag } from './durations.ts';

// The flags that `submit` and `run` share.

export function addJobFlags(command: Command): Command {
  return command
    .option('--id <name>', "the job's id; the same id with the same content gives the same job")
    .option('--title <text>', 'a name for people; everyone who watches the mesh sees it')
    .option('--group <name>', 'for list --group and wait --group')
    .option('--key <key>', 'the same key gives the same job, so a script can be run again')
    .option(
      '--after <id>',
      'start once that job has completed, with its answer (repeatable)',
      repeated,
    )
    .option(
      '--reserve <path>',
      'wait for this path, and keep it to the end (repeatable)',
      repeated,
    );
}

function names(text: string, earlier: string[] = []): string[] {
  const all = text.split(',').map((name) => name.trim());
  if (all.includes(''))
    throw new InvalidArgumentError('Give names, such as claude or claude,codex.');
  return [...new Set([...earlier, ...all])];
}

export function addStartFlags(command: Command): Command {
  return command
    .option(
      '--start <agents>',
      'start this agent for the job; further names are fallbacks at a usage limit',
      names,
    )
    .option('--headless', 'start it without a pane');
}

export function addBridgeChoiceFlags(command: Command): Command {
  return command
    .option(
      '--restarts <number>',
      'how often an agent that is gone is replaced (default: 2 if jobwire started it, else 0)',
      wholeNumber,
    )
    .addOption(
      millisecondsFlag(
        '--limit-wait',
        'how long a usage limit may last before a fallback takes over (10m)',
      ),
    )
    .option('--bridge <name>', 'the bridge that starts it (default: the one on this host)');
}

export function addCodeFlags(command: Command): Command {
  return command
    .optionsGroup('Checking and landing:')
    .option(
      '--check <command>',
      'the job is completed only if this passes; a failure goes back to the agent',
    )
    .option('--land <branch>', 'and only once its work is on this branch; implies --worktree')
    .option('--worktree', 'work on the branch jobwire/ID, outside your checkout')
    .option(
      '--base <commit>',
      'what the worktree starts from (default: the --land branch, else HEAD)',
    )
    .option('--setup <command>', 'run this in each new worktree first, such as "npm ci"')
    .option(
      '--protect <glob>',
      'a change to such a file waits for your approval (repeatable)',
      repeated,
    )
    .option(
      '--fixes <number>',
      'how often a failure or conflict goes back to the agent (default: 2)',
      wholeNumber,
    )
    .addOption(millisecondsFlag('--check-timeout', 'a check that takes longer has failed (30m)'))
    .option(
      '--checks <number>',
      "how many of the repository's checks may run at a time (default: 1)",
      aboveZero,
    )
    .optionsGroup('Options:');
}

export function addUndoFlags(command: Command): Command {
  return command
    .optionsGroup('Checking and landing:')
    .option('--no-check', 'do without the check of jobwire.toml')
    .option('--no-land', 'do without the branch of jobwire.toml')
    .optionsGroup('Options:');
}
