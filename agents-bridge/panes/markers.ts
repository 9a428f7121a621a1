import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import type { Order, Typing } from '../../protocol/bridge.ts';
import { errnoOf, orUndefined, whyUnwritten } from '../../protocol/errors.ts';

const KEEP_RUNS_MS = 7 * 24 * 3600 * 1000;

/** What a later start needs to finish and confirm a delivery. It holds no text of the prompt. */
const markerSchema = z.object({
  typed: z.boolean(),
  /** Digests of the screen's lines from before the agent could have answered, if known. */
  baseline: z.array(z.string()).optional(),
});
export type Marker = z.infer<typeof markerSchema>;

function sync(path: string, flags: string, text?: string): void {
  const file = openSync(path, flags, 0o600);
  try {
    if (text !== undefined) writeFileSync(file, text);
    fsyncSync(file);
  } finally {
    closeSync(file);
  }
}

/** D1: the bridge's own record, a file per claim, that it has begun to type. */
export class Markers {
  /** This start's folder is made now, so that later a missing marker in it proves something. */
  constructor(
    private readonly folder: string,
    private readonly run: string,
  ) {
    mkdirSync(join(folder, run), { recursive: true, mode: 0o700 });
    sync(folder, 'r');
    for (const old of readdirSync(folder).map((name) => join(folder, name))) {
      if (Date.now() - statSync(old).mtimeMs > KEEP_RUNS_MS) rmSync(old, { recursive: true });
    }
  }

  /** False if the claim already has a marker. Only one caller ever gets true. */
  create(order: Order, typing: Typing, marker: Marker): boolean {
    const path = this.pathOf(order, typing);
    try {
      sync(path, 'wx', JSON.stringify(marker));
    } catch (error) {
      if (errnoOf(error) === 'EEXIST') return false;
      throw new Error(`The bridge cannot write to ${this.folder}: ${whyUnwritten(error)}.`);
    }
    sync(dirname(path), 'r');
    return true;
  }

  update(order: Order, typing: Typing, marker: Marker): void {
    // A torn marker only leaves a later start in doubt. Failing would strand a pasted prompt.
    orUndefined(() => writeFileSync(this.pathOf(order, typing), JSON.stringify(marker)));
  }

  /** Undefined if it is missing or torn, which says nothing either way. */
  read(order: Order, typing: Typing): Marker | undefined {
    const path = this.pathOf(order, typing);
    return orUndefined(() => markerSchema.parse(JSON.parse(readFileSync(path, 'utf8'))));
  }

  /**
   * Whether another start's claim is certainly unused. Taking its marker also stops that start, if it
   * is only frozen, from typing later.
   */
  revoke(order: Order, typing: Typing): boolean {
    if (!existsSync(dirname(this.pathOf(order, typing)))) return false;
    this.create(order, typing, { typed: false, baseline: [] });
    return this.read(order, typing)?.typed === false;
  }

  /** Another start's marker stays as long as its folder: that start may be frozen, and thaw. */
  remove(order: Order, typing: Typing): void {
    if (typing.run === this.run) rmSync(this.pathOf(order, typing), { force: true });
  }

  private pathOf(order: Order, typing: Typing): string {
    return join(this.folder, typing.run, `${order.job_id}.${order.rank}.${typing.id}`);
  }
}
