import { execFileSync } from 'node:child_process';
import { compare, inTurns, median, type Row, type Settings } from './figures.ts';
import { BIN, type Rig } from './rig.ts';

const RUNS_PER_ROUND = 10;

/** The job has a spool and a credential, as one that an agent was given has. */
export async function startUp(rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const site = await rig.site('SQLite');
  await rig.up(site);
  const mesh = await rig.client(site);
  const workdir = rig.folder();
  const time = async (argsFor: (jobId: string) => string[]): Promise<number> => {
    const times: number[] = [];
    while (times.length < RUNS_PER_ROUND) {
      const { job_id } = await mesh.submit({ prompt: 'Review the last commit', workdir });
      const startMs = performance.now();
      execFileSync(process.execPath, argsFor(job_id), { env: site.env, cwd: workdir });
      times.push(performance.now() - startMs);
    }
    return median(times);
  };
  const times = await inTurns(rounds, {
    node: () => time(() => ['-e', '0']),
    emit: () =>
      time((id) => [BIN, 'emit', '--job', id, '--event', 'completed', '--detail', 'done']),
    status: () => time((id) => [BIN, 'status', id]),
  });
  return [
    compare('`jobwire emit` in ms', times.emit, ['`node -e 0`', times.node], { atMost: 2 }),
    compare('`jobwire status` in ms', times.status, ['`node -e 0`', times.node], { atMost: 4 }),
  ];
}
