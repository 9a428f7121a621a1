import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { Destination } from '../../notify/destination.ts';
import { test } from '../launch/crew.ts';
import { until } from '../support/processes.ts';
import type { World } from '../support/world.ts';
import { mockService, NAMES, SECRET } from './services.ts';

const SHOUT = '<!channel> @everyone @alice <@U1> ✓ **完了**';
const AT_ONCE = ['--notify-delay', '1ms'];

async function fail(world: World, id: string, more = {}) {
  const mesh = await world.client();
  await mesh.submit({ id, prompt: 'A', title: `Task ${id}`, workdir: null, ...more });
  await mesh.emit({ jobId: id, event: 'error', detail: SHOUT.repeat(20), workdir: null });
}

const allServices = (world: World) => Promise.all(NAMES.map((name) => mockService(world, name)));
const flagsFor = (mocks: { url: string }[]) => mocks.flatMap(({ url }) => ['--notify', url]);

describe.concurrent('notifications', () => {
  test('fifty failures and the end of their group are one message, which fits each service and pings nobody', async ({
    world,
  }) => {
    const mocks = await allServices(world);
    await world.up('--no-bridge', ...flagsFor(mocks), '--notify-delay', '10s');
    await Promise.all(Array.from({ length: 50 }, (_, n) => fail(world, `j${n}`, { group: 'g' })));
    await until(() => mocks.every(({ taken }) => taken.length > 0));
    await world.witness(2000);
    for (const { taken, triesAtMs } of mocks) {
      expect([triesAtMs.length, taken[0].pings]).toEqual([1, false]);
      expect(taken[0].text).toMatch(
        /50 jobs[\s\S]*g has ended: 50 failed.\njobwire report --group g\n\n(j\d+): Task \1\nIt reported an error.*\njobwire logs \1\n[\s\S]*And \d+ more:\njobwire report$/,
      );
    }
    expect(mocks[4].taken[0].body.jobs.length).toBe(50);
  });

  test('a service that is down delays no job and no other service, and is told after a restart', async ({
    world,
  }) => {
    const [down, up] = await Promise.all([mockService(world, 'slack'), mockService(world, 'ntfy')]);
    down.trouble = 'hang up';
    const flags = ['--no-bridge', ...flagsFor([down, up]), ...AT_ONCE];
    const mesh = await world.up(...flags);
    await fail(world, 'a');
    await until(() => up.taken.length === 1 && down.triesAtMs.length > 1);
    expect((await world.cli('doctor')).stdout).toMatch(
      /warning +notify +A message for slack is waiting/,
    );
    await mesh.kill();
    down.trouble = undefined;
    await world.up(...flags);
    await until(() => down.taken.length === 1);
    await world.witness(1500);
    expect([down.taken, up.taken]).toMatchObject(
      [0, 1].map(() => [{ text: expect.stringContaining('Task a') }]),
    );
  });

  test('a service that asks for a pause gets it, and one that refuses its address is left alone', async ({
    world,
  }) => {
    const [mocks, gone] = [await allServices(world), await mockService(world, 'discord')];
    for (const mock of mocks) mock.trouble = mock.busy;
    gone.trouble = [404, { code: 10015 }];
    const mesh = await world.up('--no-bridge', ...flagsFor([...mocks, gone]), ...AT_ONCE);
    await fail(world, 'a');
    await until(() => mocks.every(({ triesAtMs }) => triesAtMs.length > 0));
    for (const mock of mocks) mock.trouble = undefined;
    await until(() => mocks.every(({ taken }) => taken.length === 1));
    for (const { triesAtMs } of mocks.slice(1))
      expect(triesAtMs[1] - triesAtMs[0]).toBeGreaterThan(2900);
    expect([gone.triesAtMs.length, mesh.stderr]).toEqual([
      1,
      expect.stringContaining('refuses its address'),
    ]);
    expect(mesh.stdout + mesh.stderr).not.toContain(SECRET);
  });

  test('a request names the command that decides it, a halted group its cure, and what came right is not told', async ({
    world,
  }) => {
    const mock = await mockService(world, 'webhook');
    mock.trouble = [500];
    await world.up('--no-bridge', '--notify', mock.url, ...AT_ONCE);
    const mesh = await world.client();
    await mesh.submit({ id: 'slow', prompt: 'A', workdir: null, idleTimeoutMs: 500 });
    await mesh.wait('slow');
    await mesh.emit({ jobId: 'slow', event: 'completed', workdir: null });
    await mesh.groups.submit('g', world.workdir, [{ id: 'g.a', prompt: 'A', start: ['claude'] }], {
      stopAt: new Date(0),
    });
    const asking = world.start('ask', '--job', await world.submit(), '--detail', 'Drop the table?');
    await until(async () => (await mesh.approvals()).length > 0);
    mock.trouble = undefined;
    const { jobs, groups } = (await until(() => mock.taken[0])).body;
    expect([jobs, groups]).toMatchObject([
      [{ why: expect.stringContaining('Drop the table?') }],
      [{ command: 'jobwire resume --group g' }],
    ]);
    await world.cli(...jobs[0].command.split(' ').slice(1));
    expect((await asking.done).code).toBe(0);
  });

  test("the address is in no process's arguments, no agent's environment, no error and no service file", async ({
    world,
    crew,
  }) => {
    const { url } = await mockService(world, 'slack');
    const mesh = await world
      .spawn([...world.bin, 'up', '--notify', url], { env: { JOBWIRE_NOTIFY: url } })
      .ready();
    crew.inPane('mine', 'completed');
    await world.cli('submit', '--start', 'mine', '--prompt', 'A');
    expect(
      JSON.stringify(crew.events('start')[0].env) + readFileSync(`/proc/${mesh.child.pid}/cmdline`),
    ).not.toContain(SECRET);
    for (const bad of [
      `ftp://host/${SECRET}`,
      `irc+http://127.0.0.1/${SECRET}`,
      `telegram+http://127.0.0.1/bot${SECRET}`,
    ]) {
      const { code, stderr } = await world.cli('up', '--notify', bad);
      expect([code, stderr.includes(SECRET)]).toEqual([64, false]);
    }
    const { path } = (
      await world.cli(
        'service',
        'install',
        '--no-start',
        '--json',
        '--manager',
        'systemd',
        '--notify',
        url,
      )
    ).json;
    expect(readFileSync(path, 'utf8')).toContain('--notify-file');
    expect(readFileSync(path, 'utf8')).not.toContain(SECRET);
    expect((await world.cli('doctor', '--notify')).stdout).toContain('slack took a test message');
  });

  test('doctor sends a test to each address of a file, and names the one that fails', async ({
    world,
  }) => {
    const mocks = await allServices(world);
    mocks[3].trouble = [401, { ok: false }];
    const file = join(world.dir, 'addresses');
    writeFileSync(file, `\ufeff# Mine\r\n${mocks.map(({ url }) => `${url}\r\n`).join('')}`);
    const { code, stdout } = await world.spawn([...world.bin, 'doctor', '--notify'], {
      env: { JOBWIRE_NOTIFY_FILE: file },
    }).done;
    expect([code, mocks.map(({ taken }) => taken.length)]).toEqual([1, [1, 1, 1, 0, 1]]);
    expect(stdout).toContain('telegram did not take a test message (HTTP 401)');
  });
});

test('a service is known by its host', () => {
  const addresses = [
    'https://ntfy.sh/a',
    'https://hooks.slack.com/services/a',
    'https://discord.com/api/webhooks/1/a',
    'https://api.telegram.org/bot1:a/sendMessage?chat_id=1',
    'https://example.org/discord.com',
  ];
  expect(addresses.map((address) => new Destination(address).name)).toEqual(NAMES);
});
