import {
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import mqttPacket from 'mqtt-packet';
import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';

const COMPLETED = '{"event":"completed"}';

function hasPuback(chunk: Buffer) {
  const commands: string[] = [];
  const parser = mqttPacket.parser({ protocolVersion: 5 });
  parser.on('packet', ({ cmd }) => commands.push(cmd)).on('error', () => undefined);
  parser.parse(chunk);
  return commands.includes('puback');
}

describe.concurrent('the spool', () => {
  test('keeps a result made while the mesh is down, found from a subfolder and ignored by git', async ({
    world,
  }) => {
    await world.spawn(['git', 'init', '-q']).done;
    const up = await world.up();
    const id = await world.submit('--idle-timeout', '300ms');
    await world.reaches(id, { status: 'timed_out' });
    await up.kill('SIGTERM');
    const cwd = join(world.workdir, 'src/deep');
    mkdirSync(cwd, { recursive: true });
    const emit = (job: string) =>
      world.spawn([...world.bin, 'emit', '--job', job, '--event', 'completed'], { cwd }).done;

    expect([(await emit(id)).code, (await emit('another')).code]).toEqual([0, 3]);
    expect((await world.spawn(['git', 'status', '--porcelain']).done).stdout).toBe('');
    await world.up();
    await world.reaches(id, { status: 'completed', late: true });
  });

  test('a waiter looks in the spool before it passes on a timeout', async ({ world }) => {
    await world.up('--no-bridge');
    const id = await world.submit('--idle-timeout', '300ms');
    await world.reaches(id, { status: 'timed_out' });
    writeFileSync(join(world.workdir, `.jobwire/spool/${id}+1+a.json`), COMPLETED);
    expect((await world.cli('wait', id)).code).toBe(0);
  });

  test('nothing in it makes the collector touch anything else', async ({ world }) => {
    await world.up();
    const rejected = await world.watch('jobwire/rejected');
    const [id, other] = [await world.submit(), await world.submit('--workdir', world.dir)];
    const spool = join(world.workdir, '.jobwire/spool');
    const outside = join(world.dir, 'outside');
    mkdirSync(outside);
    writeFileSync(join(outside, `${id}+0+x.json`), COMPLETED);
    const put = (name: string, text: string) => {
      writeFileSync(join(world.dir, 'part'), text);
      return world.spawn(['mv', join(world.dir, 'part'), join(spool, name)]).done;
    };

    symlinkSync(join(outside, `${id}+0+x.json`), join(spool, `${id}+1+link.json`));
    linkSync(join(outside, `${id}+0+x.json`), join(spool, `${id}+2+hard.json`));
    await world.spawn(['mkfifo', join(spool, `${id}+3+fifo.json`)]).done;
    await put(`${other}+4+foreign.json`, COMPLETED);
    await put(`${id}+5+mismatch.json`, `{"event":"completed","job_id":"${other}"}`);
    await put(`${id}+6+torn.json`, '{"event":');
    await put(`${id}+7+good.json`, '\ufeff{"event":"progress","detail":"seen"}\r\n');
    await world.reaches(id, { detail: 'seen' });
    expect(rejected.map((message) => message.code)).toEqual(['JOB_ID_MISMATCH', 'MALFORMED_JSON']);
    expect(readdirSync(spool).filter((name) => name.endsWith('.rejected'))).toHaveLength(2);

    rmSync(spool, { recursive: true });
    symlinkSync(outside, spool);
    await world.witness(1500);
    expect(readFileSync(join(outside, `${id}+0+x.json`), 'utf8')).toBe(COMPLETED);
    expect([(await world.state(id)).status, (await world.state(other)).status]).toEqual([
      'running',
      'pending',
    ]);
  });

  test('two copies of one report count once, also after a restart', async ({ world }) => {
    const up = await world.up('--no-bridge');
    const id = await world.submit();
    const proxy = await world.proxy();
    proxy.loses = hasPuback;
    await world.cli(
      'emit',
      '--job',
      id,
      '--event',
      'progress',
      '--url',
      `mqtt://127.0.0.1:${proxy.port}`,
    );
    await world.reaches(id, { status: 'running' });
    await up.kill();
    await world.up();
    await until(async () => (await world.history(id)).length === 3);
    expect((await world.history(id)).map((entry) => entry.outcome)).toEqual([
      undefined,
      'applied',
      'duplicate',
    ]);
  });
});
