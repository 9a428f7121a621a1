import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { Collector } from '../../client/spool/collector.ts';
import { writeToSpool } from '../../client/spool/spool.ts';
import { Topics } from '../../protocol/topics.ts';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';

describe.concurrent('moments that a storm seldom hits', () => {
  test('a bridge killed before the submit key does not take its paste for an answer', async ({
    world,
  }) => {
    // It has a footer, so a bridge without its profile cannot find the composer.
    const agent = await world.tmuxAgent('work', 'codex');
    await world.up('--no-bridge');
    const bridge = await world.start('bridge').ready();
    agent.onPaste = () => bridge.signal('SIGKILL');
    const mesh = await world.client();
    const options = { agentSession: 'tmux:work', agent: 'generic', deliveryGraceMs: 1500 };
    const { job_id: id } = await mesh.submit({ prompt: 'p', idleTimeoutMs: 1500, ...options });
    await bridge.done;

    await world.start('bridge').ready();

    expect(await mesh.wait(id)).toMatchObject({ status: 'undelivered', reason: 'unconfirmed' });
    expect([agent.pastes.length, agent.messages.length]).toEqual([1, 0]);
  });

  test('a bridge that is frozen while tmux pastes still submits the prompt', async ({ world }) => {
    const agent = await world.tmuxAgent('work', 'codex');
    await world.up('--no-bridge');
    const bin = join(world.dir, 'bin');
    mkdirSync(bin);
    const freeze = 'case "$input" in *paste-buffer*) sleep 0.1; kill -STOP $PPID;; esac';
    const script = `#!/bin/sh\ninput=$(cat)\n${freeze}\nprintf %s "$input" | PATH=$REAL_PATH tmux "$@"\n`;
    writeFileSync(join(bin, 'tmux'), script, { mode: 0o755 });
    const env = { PATH: `${bin}:${world.env.PATH}`, REAL_PATH: world.env.PATH };
    const bridge = await world.spawn([...world.bin, 'bridge'], { env }).ready();
    // For longer than the 2 s that tmux has to answer.
    agent.onPaste = () => setTimeout(() => bridge.signal('SIGCONT'), 2200);
    const mesh = await world.client();

    const job = await mesh.submit({ prompt: 'p', agentSession: 'tmux:work', agent: 'codex' });

    await world.reaches(job.job_id, { status: 'running' });
    expect(agent.pastes).toHaveLength(1);
  });

  test('a refused command is not carried out by its copy behind a frozen registry', async ({
    world,
  }) => {
    // On SQLite a registry that froze in a commit would keep the broker from storing.
    await world.useStore('redis');
    await world.broker();
    const registry = await world.start('registry').ready();
    const { reservations } = await world.client();
    await reservations.reserve(['/a'], { as: 'first' });
    const sent = await world.watch('jobwire/commands/#', { username: 'x', password: world.token });
    registry.signal('SIGSTOP');
    const reserve = () => reservations.reserve(['/a'], { as: 'second', key: 'k' });
    const refused = reserve().catch((error) => error.code);
    const released = reservations.release(['/a'], { as: 'first' });
    await until(() => /release.*reserve/.test(sent.map(({ $topic }) => $topic).join()));

    registry.signal('SIGCONT');

    expect([await refused, (await released).length]).toEqual(['RESERVATION_CONFLICT', 1]);
    expect(await reservations.list()).toEqual([]);
    expect(await reserve(), 'a refusal uses up no key').toMatchObject([{ owner: 'second' }]);
  });

  test('a collector that is held up does not age the reports that it has listed', async ({
    world,
  }) => {
    for (const id of ['first', 'second']) {
      writeToSpool(world.workdir, 'job', id, JSON.stringify({ event: 'progress', id }));
    }
    const ages: number[] = [];
    const collector = new Collector({
      topics: new Topics('jobwire'),
      async publish(_topic, payload) {
        ages.push(JSON.parse(`${payload}`).spool_age_ms);
        await sleep(200);
      },
    });
    collector.watch(world.workdir, 'job');

    await collector.collect();

    expect(ages[1]).toBeLessThanOrEqual(ages[0]);
  });
});
