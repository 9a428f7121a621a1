import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test } from './crew.ts';

const COMMAND = [process.execPath, fileURLToPath(new URL('acp-agent.mjs', import.meta.url))];

test.concurrent('a permission request is an approval, which outlives its agent and allows one call', async ({
  world,
  crew,
}) => {
  crew.define('mine', { command: COMMAND, format: 'acp' });
  await world.up();
  const id = await world.submit('--start', 'mine');
  const [request] = (await world.reaches(id, { status: 'blocked', reason: 'approval' })).approvals;
  expect(request.detail).toBe('Run: rm -r build');
  for (const { pid, command } of crew.processes())
    if (command.includes('acp-agent')) crew.kill(pid);
  await until(
    async () => (await world.history(id)).filter(({ report }) => report?.ask).length === 2,
  );
  await world.cli('approve', request.request_id);
  const done = await world.reaches(id, {
    status: 'completed',
    attempt: 2,
    detail: 'Again id-allow_once',
  });
  expect(done.approvals).toHaveLength(1);
  await crew.allGone();
});

test.concurrent('under run, a denial is passed on, and only a turn that did something completes', async ({
  world,
}) => {
  await world.up();
  const run = (id, input) =>
    world.spawn([...world.bin, 'run', '--json', '--id', id, '--format', 'acp', ...COMMAND], {
      input,
    }).done;
  const runs = Promise.all(
    ['Clean', 'Refuse', 'Log in', 'Nothing'].map((prompt, at) => run(`j${at}`, prompt)),
  );
  await world.cli(
    'deny',
    (await world.reaches('j0', { reason: 'approval' })).approvals[0].request_id,
  );
  expect((await runs).map(({ json }) => `${json.status} ${json.detail}`)).toEqual([
    'completed Refused: Run. Got id-reject_once',
    'error The agent stopped early (refusal).',
    expect.stringMatching(/^error .*Sign in/),
    expect.stringMatching(/^error .*no answer/),
  ]);
});
