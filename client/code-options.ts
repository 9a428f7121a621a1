import type { CommandInput } from '../protocol/commands.ts';
import { badUsage } from '../protocol/errors.ts';

/** What becomes of a job's code. */
export interface CodeOptions {
  /** Work on the branch `jobwire/<job>`, in a worktree outside the checkout. */
  readonly worktree?: boolean;
  /** What the worktree starts from. By default the `land` branch, else HEAD. */
  readonly base?: string;
  /** A shell command that makes a new worktree usable, such as `npm ci`. */
  readonly setup?: string;
  /** A shell command that must pass before the job is completed. */
  readonly check?: string;
  readonly checkTimeoutMs?: number;
  /** How many checks of the repository may run at a time. */
  readonly checks?: number;
  /** How often a failed check or a conflict goes back to the agent. */
  readonly fixes?: number;
  /** Work that changes or deletes a file that matches waits for a person. */
  readonly protect?: readonly string[];
  /** The job is completed only once its work is on this branch. It implies `worktree`. */
  readonly land?: string;
}

type Body = Pick<CommandInput<'submit'>, 'worktree' | 'check' | 'protect' | 'land' | 'fixes'>;

/** `isOurs`: jobwire starts or runs the job's agent. */
export function codeBodyOf(options: CodeOptions, isOurs: boolean): Body {
  const { base, setup, check: command, checkTimeoutMs, checks, fixes, land } = options;
  const protect = options.protect?.length ? [...options.protect] : undefined;
  const worktree = options.worktree || land !== undefined ? { base, setup } : undefined;
  if (!worktree && (base ?? setup ?? protect) !== undefined)
    throw badUsage('--base, --setup and --protect go with --worktree or --land.');
  if (worktree && !isOurs)
    throw badUsage(
      'An agent that is running already has its own folder. Give --start too, or leave out --worktree and --land.',
    );
  if (command === undefined && (checkTimeoutMs ?? checks) !== undefined)
    throw badUsage('--check-timeout and --checks go with --check.');
  if (command === undefined && !worktree && fixes !== undefined)
    throw badUsage('--fixes goes with --check, --worktree or --land.');
  const check =
    command === undefined ? undefined : { command, timeout_ms: checkTimeoutMs, at_once: checks };
  return { worktree, check, protect, land, fixes };
}
