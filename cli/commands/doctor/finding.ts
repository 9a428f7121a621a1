import { JobwireError, messageOf } from '../../../protocol/errors.ts';

export interface Finding {
  /** `unused` is not set up, which is no fault. Only `broken` fails the doctor. */
  readonly status: 'ok' | 'unused' | 'warning' | 'broken';
  readonly detail: string;
  readonly fix: string | null;
}

export function finding(status: Finding['status'], detail: string, fix?: string): Finding {
  return { status, detail, fix: fix ?? null };
}

export function findingFrom(status: Finding['status'], error: unknown): Finding {
  if (error instanceof JobwireError) return finding(status, error.problem, error.nextStep);
  return finding(status, messageOf(error));
}
