import { expect, test } from 'vitest';
import { bundle } from './bundle.mjs';
import { simulate, summaryOf } from './command.ts';
import { PLANTS } from './plants.mjs';

// A search may take all of its 1,000 seeds, which is minutes while other tests share the cores.
const SEARCH = { timeout: 600_000 };

test.for(Object.keys(PLANTS))('the planted bug %s is caught', SEARCH, async (name) => {
  const { failures } = await summaryOf('--plant', name);
  expect(failures.map(({ checker }) => checker)).toContain(PLANTS[name].checker);
});

test('a failure names the command that replays it, with the same trace each time', async () => {
  const { status, stdout } = await simulate('--plant', 'publish-before-commit');
  const [, message, flags] = /breaks revisions-rise: (.*)\n +npm run simulate -- (.*)/.exec(stdout);
  const replay = await simulate(...flags.split(' '));

  expect([status, replay.status]).toEqual([1, 1]);
  expect(replay.stdout).toContain(`VIOLATION of revisions-rise: ${message}`);
  expect(await simulate(...flags.split(' '))).toEqual(replay);
});

test('a planted bug whose text is gone stops the build', async () => {
  const plant = { ...PLANTS['ignore-marker'], find: 'no such text' };
  await expect(bundle(plant)).rejects.toThrow(/0 times, not once/);
});
