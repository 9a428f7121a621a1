/** Every error code, with the exit status that the command line gives it. */
export const EXIT_STATUS = {
  MESH_UNREACHABLE: 3,
  STORE_UNREACHABLE: 3,
  UNKNOWN_JOB: 8,
  UNKNOWN_TARGET: 8,
  AGENT_NOT_FOUND: 8,
  RESERVATION_CONFLICT: 8,
  RESERVATION_STALE_FOUND: 8,
  RESERVATION_NOT_FOUND: 8,
  RELEASE_FORBIDDEN: 8,
  CONFLICT: 8,
  KEY_CONFLICT: 8,
  FORBIDDEN: 8,
  PORT_BUSY: 8,
  STORE_BUSY: 8,
  STORE_UNSAFE: 8,
  STORE_TOO_NEW: 8,
  BAD_USAGE: 64,
  CANNOT_RUN: 64,
  BAD_SETTINGS: 64,
  INTERNAL: 70,
  MAX_WAIT: 124,
  INTERRUPTED: 130,
} as const;

export type ErrorCode = keyof typeof EXIT_STATUS;

/** A refusal as a value, as the rules return it and replies carry it. */
export interface Refusal {
  readonly code: ErrorCode;
  readonly message: string;
}

/** A failure with a stable code. The message gives the cause and a next step, on one line. */
export class JobwireError extends Error {
  override readonly name: string = 'JobwireError';
  readonly code: ErrorCode;
  /** The two parts of the message, where `doctor` shows them apart. */
  readonly problem: string;
  readonly nextStep: string | undefined;

  constructor(code: ErrorCode, problem: string, options?: ErrorOptions & { nextStep?: string }) {
    super(options?.nextStep ? `${problem} ${options.nextStep}` : problem, options);
    this.code = code;
    this.problem = problem;
    this.nextStep = options?.nextStep;
  }

  get exitStatus(): number {
    // A newer mesh may refuse with a code that this client has never heard of.
    return EXIT_STATUS[this.code] ?? EXIT_STATUS.CONFLICT;
  }
}

export function badUsage(message: string, options?: ErrorOptions): JobwireError {
  return new JobwireError('BAD_USAGE', message, options);
}

export function errorOf({ code, message }: Refusal): JobwireError {
  return new JobwireError(code, message);
}

export function hasCode(error: unknown, code: ErrorCode): error is JobwireError {
  return error instanceof JobwireError && error.code === code;
}

/** For work whose failure means only that there is nothing to be had. */
export function orUndefined<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

export function errnoOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Why a file could not be written, with the next step if its disk is full. */
export function whyUnwritten(error: unknown): string {
  const full = ['ENOSPC', 'EDQUOT'].includes(errnoOf(error) ?? '');
  return full ? `${messageOf(error)}. Free some room on that disk` : messageOf(error);
}

export function unknownJob(jobId: string): Refusal {
  return {
    code: 'UNKNOWN_JOB',
    message: `There is no job ${jobId}. "jobwire list" shows the jobs of this mesh.`,
  };
}
