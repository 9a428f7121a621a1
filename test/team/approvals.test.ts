import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { withNote } from '../../agents-bridge/note.ts';
import { freePort, until } from '../support/processes.ts';
import { STORES, test, type World } from '../support/world.ts';

async function openRequests(world: World, count: number) {
  const mesh = await world.client();
  return until(async () => {
    const open = await mesh.approvals();
    return open.length === count && open;
  });
}

describe.concurrent('approvals', () => {
  test.for(STORES)(
    'on %s allow, deny, cancel and expiry each hold across kill -9 before and after',
    async (store, { world }) => {
      await world.useStore(store);
      let up = await world.up('--no-bridge');
      const restart = async () => {
        await up.kill();
        up = await world.up('--no-bridge');
      };
      const ways = ['allow', 'deny', 'cancel', 'expire'];
      const jobs = await Promise.all(ways.map(() => world.submit()));
      const ask = (at: number) =>
        world.start(
          'ask',
          '--job',
          jobs[at],
          '--detail',
          ways[at],
          '--key',
          'k',
          '--expires',
          at === 3 ? '4s' : '1h',
        );
      const askers = [0, 1, 2].map(ask);
      await openRequests(world, 3);
      askers.push(ask(3));
      const open = await openRequests(world, 4);
      const idOf = (way: string) =>
        open.find((request) => request.detail === way)?.request_id ?? '';
      expect((await world.state(jobs[0])).status).toBe('blocked');

      await restart();
      await Promise.all([
        world.cli('approve', idOf('allow')),
        world.cli('deny', idOf('deny'), '--reason', 'not tonight'),
        world.cli('cancel', jobs[2]),
      ]);
      await openRequests(world, 0);
      await restart();

      const ends = await Promise.all(
        [...askers, ...[0, 1, 2, 3].map(ask)].map((asker) => asker.done),
      );
      expect(ends.map(({ code }) => code)).toEqual([0, 1, 5, 2, 0, 1, 5, 2]);
      expect(ends[5].stdout).toBe('denied not tonight\n');
      const late = await Promise.all(
        ['deny', 'cancel', 'expire'].map((way) => world.cli('approve', idOf(way))),
      );
      expect(late.map(({ code }) => code)).toEqual([8, 8, 8]);
      expect((await world.state(jobs[0])).status).toBe('running');
    },
  );

  test('incident 35: after a crash the decided request is not asked again, and the open one is the same', async ({
    world,
  }) => {
    const up = await world.up('--no-bridge');
    const id = await world.submit();
    const ask = (key: string, detail = key) =>
      world.start('ask', '--job', id, '--detail', detail, '--key', key);
    const askers = [ask('first'), ask('second')];
    const [first, second] = (await openRequests(world, 2)).sort((a, b) =>
      a.detail.localeCompare(b.detail),
    );
    const tokenless = await world.spawn([...world.bin, 'approve', first.request_id], {
      env: { JOBWIRE_HOME: join(world.dir, 'none') },
    }).done;
    expect(tokenless.code).toBe(8);
    await world.cli('approve', first.request_id);
    await Promise.all([up, ...askers].map((process) => process.kill()));
    await world.up('--no-bridge');

    const again = await ask('second');
    expect([
      (await ask('first').done).code,
      (await ask('first', 'something else').done).code,
    ]).toEqual([0, 8]);
    expect((await world.cli('approvals', '--json')).jsonLines).toEqual([second]);
    expect((await world.state(id)).status).toBe('blocked');
    await world.cli('deny', second.request_id);
    expect((await again.done).code).toBe(1);
  });

  test('ask works from a sandbox, through the spool, also in a second attempt', async ({
    world,
  }) => {
    await world.up();
    const id = await world.submit();
    await world.cli('cancel', id);
    await until(() =>
      readdirSync(join(world.workdir, '.jobwire/jobs')).includes(`${id}+answers.json`),
    );
    await world.cli('retry', id);
    const asker = world.start(
      'ask',
      '--job',
      id,
      '--attempt',
      '2',
      '--detail',
      'push?',
      '--url',
      `mqtt://127.0.0.1:${await freePort()}`,
    );
    const [{ request_id }] = await openRequests(world, 1);
    await world.cli('approve', request_id);
    expect([(await asker.done).code, asker.stdout]).toEqual([0, 'allowed\n']);
  });

  test('a permission hook takes its decision from the mesh, and never from a file', async ({
    world,
  }) => {
    const up = await world.up('--no-bridge');
    const jobId = await world.submit();
    const hook = (hook_event_name: string, more: object) =>
      world.spawn([...world.bin, 'hook', 'claude', '600000'], {
        input: JSON.stringify({ session_id: 's', hook_event_name, ...more }),
      });
    const permission = () =>
      hook('PermissionRequest', { tool_name: 'Bash', tool_input: { command: 'rm -r build' } });
    const note = {
      argv: world.bin,
      url: world.url,
      prefix: 'jobwire',
      jobId,
      attempt: 1,
      workdir: world.workdir,
    };
    await hook('UserPromptSubmit', { prompt: withNote('Do it', note) }).done;

    const waiting = permission();
    const [request] = await openRequests(world, 1);
    expect(request.detail).toBe('Bash: rm -r build');
    await up.kill();
    writeFileSync(
      join(world.workdir, `.jobwire/jobs/${jobId}+answers.json`),
      JSON.stringify({ approvals: [{ ...request, status: 'allowed' }] }),
    );
    expect((await permission().done).stdout).toBe('');
    await world.up('--no-bridge');
    await world.cli('deny', request.request_id, '--reason', 'keep it');
    expect((await waiting.done).json.hookSpecificOutput.decision).toEqual({
      behavior: 'deny',
      message: expect.stringContaining('keep it'),
    });

    const allowed = permission();
    await world.cli('approve', (await openRequests(world, 1))[0].request_id);
    expect((await allowed.done).json.hookSpecificOutput.decision).toEqual({ behavior: 'allow' });
  });

  test('tokens: each role does its part until it is revoked, and a job gets its own as a file', async ({
    world,
  }) => {
    const agent = await world.tmuxAgent('work');
    agent.onMessage = () => agent.say('On it.');
    await world.up('--no-bridge', '--require-auth');
    const create = async (...flags: string[]) =>
      (await world.cli('token', 'create', '--json', ...flags)).json;
    const [watcher, bridge] = await Promise.all([
      create('--role', 'watcher'),
      create('--role', 'bridge', '--name', 'far'),
    ]);
    const as = ({ token }, ...args: string[]) =>
      world.spawn([...world.bin, ...args], {
        env: { JOBWIRE_TOKEN: token, JOBWIRE_HOME: join(world.dir, 'far') },
      });
    await as(bridge, 'bridge', '--name', 'far').ready();
    const id = await world.submit('--agent-session', 'far/tmux:work');
    await world.reaches(id, { status: 'running' });

    expect(await world.shell(agent.command('completed'))).toMatchObject({ code: 0, stderr: '' });
    expect(readdirSync(join(world.workdir, '.jobwire/jobs'))).toContain(`${id}+1.token`);
    const runs = await Promise.all([
      as(watcher, 'wait', id).done,
      as(watcher, 'cancel', id).done,
      as(watcher, 'output', id, '--prompt').done,
    ]);
    expect(runs.map(({ code }) => code)).toEqual([0, 8, 8]);
    const listed = await world.cli('token', 'list', '--json');
    expect(listed.jsonLines.map(({ role }) => role).sort()).toEqual(['bridge', 'watcher']);
    expect(listed.stdout + agent.received).not.toMatch(/digest|jw_/);
    await world.cli('token', 'revoke', watcher.id);
    expect((await as(watcher, 'list').done).code).toBe(8);
  });
});
