export interface Finding {
  /** `unused` is not set up, which is no fault. Only `broken` fails the doctor. */
  readonly status: 'ok' | 'unused' | 'warning' | 'broken';
  readonly detail: string;
  readonly fix: string | null;
}

export function finding(status: Finding['status'], detail: string, fix?: string): Finding {
  return { status, detail, fix: fix ?? null };
}

/** jobwire's own messages give the cause in their first sentence, and the next step after it. */
export function findingFrom(status: Finding['status'], message: string): Finding {
  const [, cause = message, fix] = /^(.*?\.) ([A-Z].*)$/s.exec(message) ?? [];
  return finding(status, cause, fix);
}
