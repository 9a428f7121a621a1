import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { type Browser, chromium } from 'playwright-core';
import { compare, inTurns, type Row, type Settings, shown } from './figures.ts';
import { inParallel, report } from './load.ts';
import type { Rig } from './rig.ts';

const run = promisify(execFile);

interface Times {
  readonly overview: number;
  readonly search: number;
}

/** A mesh with this many jobs, a tenth of them open. Gives one visit to its page. */
async function visitsTo(rig: Rig, browser: Browser, count: number): Promise<() => Promise<Times>> {
  const site = await rig.site('SQLite');
  await rig.up(site, '--no-bridge', '--idle-timeout', '1h');
  const mesh = await rig.client(site);
  const add = async (n: number): Promise<void> => {
    const prompt = `Port module part_${n}_ to the new API. ${'Keep its tests green. '.repeat(20)}`;
    const { job_id } = await mesh.submit({
      prompt,
      title: `Task ${n}`,
      group: `night-${n % 20}`,
      workdir: null,
    });
    await report(mesh, job_id, n % 10 === 0 ? 'started' : 'completed', 'It is going well.');
  };
  await inParallel(100, (begun) => begun < count, add);
  let visits = 0;
  return async () => {
    const { stdout: link } = await run(
      process.execPath,
      [resolve('dist/jobwire.cjs'), 'open', '--print'],
      { env: site.env },
    );
    const page = await browser.newPage();
    // Playwright's own waits look at growing intervals, which would round the times up.
    const until = (test: string): Promise<unknown> =>
      page.evaluate(`new Promise((done) => setInterval(() => ${test} && done(), 2))`);
    const rows = 'document.querySelectorAll(".jobs a").length';
    const startMs = performance.now();
    await page.goto(link.trim());
    await until(`${rows} === 100`);
    const shownMs = performance.now();
    await page.getByLabel('Search jobs').fill(`part_${++visits}_`);
    await until(`${rows} === 1`);
    const times = { overview: shownMs - startMs, search: performance.now() - shownMs };
    await page.close();
    return times;
  };
}

export async function dashboard(rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const browser = await chromium.launch({
    executablePath: (await run('sh', ['-c', 'command -v chromium'])).stdout.trim(),
  });
  rig.defer(() => browser.close());
  const visits = {
    small: await visitsTo(rig, browser, 1000),
    large: await visitsTo(rig, browser, 10_000),
  };
  const first = { small: await visits.small(), large: await visits.large() };
  const { small, large } = await inTurns(rounds, visits);
  return (['overview', 'search'] as const).flatMap((part) => [
    compare(
      `Dashboard ${part} with 10,000 jobs, ms`,
      large.map((times) => times[part]),
      ['with 1,000', small.map((times) => times[part])],
      { atMost: 2 },
    ),
    {
      work: `The first ${part} after a start, once`,
      ours: shown(first.large[part]),
      peer: `with 1,000: ${shown(first.small[part])}`,
      ratio: first.large[part] / first.small[part],
    },
  ]);
}
