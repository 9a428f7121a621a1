import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { inTurns, type Row, type Settings, under } from './figures.ts';
import type { Rig } from './rig.ts';

const TASKS = 5000;

function taskOf(n: number): string {
  const after = n >= 10 ? `  after: t${n - 10}, t${n - 7}\n` : '';
  return `- [ ] Port module ${n} to the new API\n  id: t${n}\n${after}  Keep its tests green, and say what you changed.\n`;
}

/** The whole command, from its start to the last line of its dry run. */
export async function plans(rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const cwd = rig.folder();
  writeFileSync(join(cwd, 'tasks.md'), Array.from({ length: TASKS }, (_, n) => taskOf(n)).join(''));
  const args = [resolve('dist/jobwire.cjs'), 'plan', 'tasks.md', '--start=claude', '--dry-run'];
  const read = async (): Promise<number> => {
    const startedAtMs = performance.now();
    const { stdout } = await promisify(execFile)(process.execPath, args, {
      cwd,
      maxBuffer: 2 ** 26,
    });
    if (!stdout.startsWith(`${TASKS.toLocaleString('en')} tasks`))
      throw new Error(stdout.slice(0, 200));
    return (performance.now() - startedAtMs) / 1000;
  };
  return [
    under(
      '`plan --dry-run` of 5,000 dependent tasks, s',
      (await inTurns(rounds, { read })).read,
      2,
    ),
  ];
}
