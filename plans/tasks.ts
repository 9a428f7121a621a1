import { createHash } from 'node:crypto';
import { JobwireError } from '../protocol/errors.ts';

export const MAX_TASKS = 10_000;
export const MAX_PLAN_BYTES: number = 8 * 1024 * 1024;
const MAX_AFTER = 100;

/** A value, with the line that says it. */
export interface Placed<Value> {
  readonly value: Value;
  readonly line: number;
}

export interface Task {
  readonly line: number;
  readonly title: string;
  readonly prompt: string;
  /** It is left out, and counts as done for those that follow it. */
  readonly isDone: boolean;
  readonly id: Placed<string>;
  readonly after: readonly Placed<string>[];
  readonly start?: Placed<string[]>;
  readonly check?: Placed<string>;
  readonly timeoutMs?: number;
}

/** A fault in a plan. Whoever knows the file's name puts it in front. */
export class Fault extends Error {
  constructor(
    readonly line: number,
    problem: string,
  ) {
    super(problem);
  }

  in(name: string): JobwireError {
    return new JobwireError('BAD_USAGE', `${name}, line ${this.line}: ${this.message}`);
  }
}

/** A name that a person can say. Where it cannot hold all of the text, a digest keeps it apart from others. */
export function slugOf(text: string, room: number): string {
  const plain = text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  const slug = plain.replace(/[^a-z0-9]+/g, '-').replace(/^-|-$/g, '');
  if (slug !== '' && slug.length <= room && !/(?![a-z])\p{L}/u.test(plain)) return slug;
  const digest = createHash('sha256').update(plain).digest('hex').slice(0, 6);
  return [slug.slice(0, room - digest.length - 1).replace(/-$/, ''), digest]
    .filter(Boolean)
    .join('-');
}

export interface Ordered extends Task {
  /** The open tasks that it follows. */
  readonly follows: readonly string[];
  /** From 1. The tasks of one wave can run side by side. */
  readonly wave: number;
}

function byId(tasks: readonly Task[]): Map<string, Task> {
  const all = new Map<string, Task>();
  for (const task of tasks) {
    const { value: id, line } = task.id;
    const other = all.get(id);
    // A log of things done may well say the same twice.
    if (other && !(other.isDone && task.isDone))
      throw new Fault(
        line,
        `The id "${id}" is also that of the task on line ${other.line}. Give one of them another with "id:".`,
      );
    all.set(id, task);
  }
  return all;
}

function cycleFrom(
  start: Task,
  all: ReadonlyMap<string, Task>,
  isStuck: (id: string) => boolean,
): Fault {
  const path: Task[] = [];
  const seen = new Set<Task>();
  let task = start;
  for (
    ;
    !seen.has(task);
    task = all.get(task.after.find(({ value }) => isStuck(value))?.value ?? '') ?? task
  ) {
    path.push(task);
    seen.add(task);
  }
  const ids = [...path.slice(path.indexOf(task)), task].map(({ id }) => id.value);
  const line = task.after.find(({ value }) => value === ids[1])?.line ?? task.line;
  return new Fault(
    line,
    `These tasks wait for each other: ${ids.slice(0, 20).join(' after ')}. Take out one "after".`,
  );
}

/** N2: the open tasks, each after those that it follows, and otherwise as the file has them. */
export function inOrder(tasks: readonly Task[]): Ordered[] {
  const all = byId(tasks);
  const open = tasks.filter(({ isDone }) => !isDone);
  const followers = new Map<string, Task[]>(open.map(({ id }) => [id.value, []]));
  const follows = new Map<Task, string[]>();
  for (const task of open) {
    const unknown = task.after.find(({ value }) => !all.has(value));
    if (unknown)
      throw new Fault(
        unknown.line,
        `No task has the id "${unknown.value}". Correct it, or give that id to a task with "id:".`,
      );
    const ids = [...new Set(task.after.map(({ value }) => value))].filter((id) =>
      followers.has(id),
    );
    if (ids.length > MAX_AFTER)
      throw new Fault(
        task.line,
        `A task may follow up to ${MAX_AFTER} others. Put a task between them.`,
      );
    follows.set(task, ids);
    for (const id of ids) followers.get(id)?.push(task);
  }
  const waves = new Map<string, number>();
  const ready = open.filter((task) => follows.get(task)?.length === 0);
  // The list grows as it is read.
  for (const task of ready) {
    waves.set(
      task.id.value,
      1 + Math.max(0, ...(follows.get(task) ?? []).map((id) => waves.get(id) ?? 0)),
    );
    for (const next of followers.get(task.id.value) ?? [])
      if (follows.get(next)?.every((id) => waves.has(id))) ready.push(next);
  }
  const isStuck = (id: string): boolean => followers.has(id) && !waves.has(id);
  const stuck = open.find(({ id }) => isStuck(id.value));
  if (stuck) throw cycleFrom(stuck, all, isStuck);
  return open
    .map((task) => ({
      ...task,
      follows: follows.get(task) ?? [],
      wave: waves.get(task.id.value) ?? 0,
    }))
    .sort((a, b) => a.wave - b.wave);
}
