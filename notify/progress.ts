import { mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { z } from 'zod';
import { orUndefined } from '../protocol/errors.ts';

const progressSchema = z.object({
  service: z.string(),
  /** The `seq` of the last alert that has been dealt with. */
  seq: z.number(),
  /** Why the last message did not get through, if it did not. */
  problem: z.string().optional(),
});
export type Progress = z.infer<typeof progressSchema>;

/** How far each destination has been told. The alerts themselves stay in the store, so no queue is needed. */
export class ProgressFiles {
  readonly #folder: string;

  constructor(home: string) {
    this.#folder = join(home, 'notify');
  }

  ids(): string[] {
    return (orUndefined(() => readdirSync(this.#folder)) ?? []).map((name) =>
      basename(name, '.json'),
    );
  }

  read(id: string): Progress | undefined {
    return orUndefined(() =>
      progressSchema.parse(JSON.parse(readFileSync(this.#pathOf(id), 'utf8'))),
    );
  }

  write(id: string, progress: Progress): Promise<void> {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    return writeFileAtomic(this.#pathOf(id), JSON.stringify(progress));
  }

  remove(id: string): void {
    rmSync(this.#pathOf(id), { force: true });
  }

  #pathOf(id: string): string {
    return join(this.#folder, `${id}.json`);
  }
}
