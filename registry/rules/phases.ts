// A job's life. docs/internals/life-cycle.md draws these two tables, and a test compares them.

export type ClockName =
  'reconcile' | 'ready' | 'deadline' | 'heartbeat' | 'grace' | 'idle' | 'stall';

/** Each phase has a clock that ends it, or a thing that it waits for, or both. */
export const PHASES = {
  after: { clocks: [], waitsFor: 'the jobs that it follows' },
  reserving: { clocks: [], waitsFor: 'its paths' },
  paced: { clocks: [], waitsFor: 'its turn in its group' },
  preparing: { clocks: ['ready'], waitsFor: 'a bridge to make its worktree' },
  pool: { clocks: ['ready'], waitsFor: 'a free agent with its role' },
  capacity: { clocks: ['ready'], waitsFor: 'its last agent to go, and one with no usage limit' },
  starting: { clocks: ['ready'], waitsFor: 'a bridge to start its agent' },
  locating: { clocks: ['ready', 'deadline'], waitsFor: 'a bridge to find its pane' },
  queued: { clocks: [], waitsFor: 'the job ahead of it' },
  waiting: { clocks: ['ready', 'deadline'], waitsFor: 'its agent to be ready' },
  typed: { clocks: ['deadline', 'grace'], waitsFor: 'a sign that the agent took the prompt' },
  sent: { clocks: ['deadline', 'heartbeat', 'grace'], waitsFor: "its worker's first report" },
  handed: { clocks: ['deadline', 'heartbeat', 'idle', 'stall'], waitsFor: 'a first report' },
  working: { clocks: ['deadline', 'heartbeat', 'idle', 'stall'], waitsFor: 'a result' },
  saving: { clocks: [], waitsFor: 'its agent to go, and a bridge to commit its work' },
  checking: { clocks: [], waitsFor: 'a bridge to run its check' },
  approving: { clocks: [], waitsFor: 'a person to allow its change to protected files' },
  landing: { clocks: [], waitsFor: 'a bridge to land it' },
  // The deadline runs on, because it decides whether the job can still be reopened (J3).
  provisional: { clocks: ['reconcile', 'deadline'], waitsFor: 'a late result' },
  final: { clocks: [], waitsFor: 'a retry, if a person wants one' },
} as const satisfies Record<string, { clocks: readonly ClockName[]; waitsFor: string }>;
export type Phase = keyof typeof PHASES;

const GATES = ['after', 'reserving', 'paced', 'preparing', 'pool', 'capacity'] as const;
const UNDELIVERED = [...GATES, 'starting', 'locating', 'queued', 'waiting'] as const;
const WITHOUT_RESULT = [...UNDELIVERED, 'typed', 'sent', 'handed', 'working'] as const;
/** In these a job has a workdir, so there may be work to check. */
const WITH_WORKDIR = [
  'capacity',
  'starting',
  'queued',
  'waiting',
  'typed',
  'handed',
  'working',
  'provisional',
] as const;
const FINISHING = ['saving', 'checking', 'approving', 'landing'] as const;

/** Which event moves which phases to which. Every job begins in `after`. */
export const MOVES = {
  predecessors_completed: { from: ['after'], to: 'reserving' },
  entered_pool: { from: ['reserving', 'queued', 'waiting'], to: 'pool' },
  turn_wanted: { from: ['reserving'], to: 'paced' },
  worktree_wanted: { from: ['reserving', 'paced'], to: 'preparing' },
  start_wanted: { from: ['reserving', 'paced', 'preparing'], to: 'capacity' },
  launch_ordered: { from: ['capacity'], to: 'starting' },
  lookup_begun: { from: ['reserving'], to: 'locating' },
  handed_over: { from: ['reserving', 'preparing'], to: 'handed' },
  loop_begun: { from: ['reserving'], to: 'working' },
  queued: { from: ['pool', 'starting', 'locating', 'waiting'], to: 'queued' },
  reached_head: { from: ['reserving', 'queued'], to: 'waiting' },
  prompt_typed: { from: ['waiting'], to: 'typed' },
  sent: { from: ['pool'], to: 'sent' },
  started: { from: ['starting', 'waiting', 'typed', 'sent', 'handed'], to: 'working' },
  found_untyped: { from: ['working'], to: 'waiting' },
  claimed: { from: WITH_WORKDIR, to: 'saving' },
  check_wanted: { from: ['saving'], to: 'checking' },
  approval_wanted: { from: ['saving', 'checking'], to: 'approving' },
  landing_wanted: { from: ['saving', 'checking', 'approving'], to: 'landing' },
  guessed: { from: WITHOUT_RESULT, to: 'provisional' },
  reopened: { from: ['provisional'], to: 'working' },
  ended: { from: [...WITHOUT_RESULT, ...FINISHING, 'provisional'], to: 'final' },
  guess_kept: { from: ['provisional'], to: 'final' },
  retried: { from: ['provisional', 'final'], to: 'after' },
  restarted: {
    from: [
      'starting',
      'queued',
      'waiting',
      'typed',
      'sent',
      'working',
      'saving',
      'checking',
      'landing',
      'provisional',
    ],
    to: 'reserving',
  },
  run_again: { from: ['handed', 'working', 'provisional'], to: 'working' },
  retry_withdrawn: { from: [...UNDELIVERED, 'handed'], to: 'provisional' },
} as const satisfies Record<string, { from: readonly Phase[]; to: Phase }>;
export type Move = keyof typeof MOVES;

export function isOpen({ phase }: { phase: Phase }): boolean {
  return phase !== 'provisional' && phase !== 'final';
}

export function canMove({ phase }: { phase: Phase }, move: Move): boolean {
  return (MOVES[move].from as readonly Phase[]).includes(phase);
}

/** It waits at a gate or in a queue. */
export function isUndelivered({ phase }: { phase: Phase }): boolean {
  return (UNDELIVERED as readonly Phase[]).includes(phase);
}

/** Its agent has said that it is done, and jobwire is finding out whether that is so (V1). */
export function isFinishing({ phase }: { phase: Phase }): boolean {
  return (FINISHING as readonly Phase[]).includes(phase);
}
