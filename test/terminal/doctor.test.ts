import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { herdrIn } from '../incidents/panes.ts';
import { test, type World } from '../support/world.ts';

async function doctor(world: World) {
  const { code, jsonLines } = await world.cli('doctor', '--json');
  const of = (wanted: string) => jsonLines.filter(({ status }) => status === wanted);
  return { code, of, checks: (wanted: string) => of(wanted).map(({ check }) => check) };
}

test.concurrent('a new machine passes, and so does a working one', async ({ world }) => {
  const fresh = await doctor(world);
  expect(fresh.code).toBe(0);
  expect(fresh.of('warning')).toMatchObject([
    { check: 'mesh', fix: expect.stringContaining('jobwire up') },
  ]);
  expect(existsSync(world.home)).toBe(false);

  await Promise.all([
    herdrIn(world, 'herdr 0.9'),
    world.session('work'),
    world.cli('hooks', 'install', 'codex'),
    world.up(),
  ]);
  const working = await doctor(world);
  expect(working.checks('ok').join()).toBe('mesh,mesh,home,store,tmux,herdr,hooks,profiles');
});

test.concurrent('what is broken fails it, with a fix', async ({ world }) => {
  await world.cli('hooks', 'install', 'claude', '--allow-emit', '--approvals', '10m');
  const settings = join(world.dir, '.claude/settings.json');
  writeFileSync(
    settings,
    readFileSync(settings, 'utf8').replaceAll(process.execPath, join(world.dir, 'old/node')),
  );
  mkdirSync(join(world.home, 'profiles'), { recursive: true });
  writeFileSync(join(world.home, 'profiles/mine.json'), '{"busy": ');
  writeFileSync(join(world.home, 'jobwire.db'), 'no database'.repeat(100));

  const { code, of, checks } = await doctor(world);
  expect([code, checks('broken')]).toEqual([1, ['store', 'hooks', 'profiles']]);
  for (const { fix } of of('broken')) expect(fix).toBeTruthy();
  const { detail, fix } = of('broken')[1];
  expect(detail).toContain('old/node');
  expect(fix).toBe('jobwire hooks install claude --allow-emit --approvals 10m');
  await world.cli(...fix.split(' ').slice(1));
  expect((await doctor(world)).checks('ok')).toContain('hooks');
});
