import { expect } from 'vitest';
import { test } from './crew.ts';
import { KILLS, Killer, SEED } from './killer.ts';

test(`after ${KILLS} kills every job has ended, none has had two agents, and nothing is left`, {
  timeout: 120_000 + KILLS * 10_000,
}, async ({ world, crew }) => {
  crew.inPane('pane', 'started; sleep 1; completed');
  crew.headless('headless', 'sleep 2; completed');
  const killer = new Killer(crew);
  await killer.up();
  const ids: string[] = [];
  for (let kills = 0; kills < KILLS; kills++) {
    ids.push(
      await world.submit(
        '--start',
        kills % 3 === 2 ? 'headless' : 'pane',
        '--restarts',
        '50',
        '--delivery-grace',
        '10s',
      ),
    );
    await killer.killOne(2000);
  }
  const states = await killer.outcomes(ids);
  const attempts = states.reduce((sum, { attempt }) => sum + attempt, 0);
  console.log(
    `Seed ${SEED}: ${JSON.stringify(killer.counts)}; ${ids.length} jobs took ${attempts} attempts.`,
  );
  for (const { job_id, status } of states)
    expect(
      status,
      status === 'completed' ? '' : (await world.cli('logs', job_id, '--screens')).stdout,
    ).toBe('completed');
  expect(crew.events('overlap')).toEqual([]);
  for (const event of ['start', 'prompt']) {
    const all = crew.events(event).map(({ job, attempt }) => `${job} ${attempt}`);
    expect(all).toEqual([...new Set(all)]);
  }
  await crew.allGone();
});
