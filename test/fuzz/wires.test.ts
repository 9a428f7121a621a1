import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { createServer } from 'node:net';
import { join } from 'node:path';
import fc from 'fast-check';
import mqttPacket from 'mqtt-packet';
import { pino } from 'pino';
import { expect, onTestFinished } from 'vitest';
import { snapshotResult } from '../../agents-bridge/panes/herdr/records.ts';
import { call } from '../../agents-bridge/panes/herdr/wire.ts';
import { createTmux } from '../../agents-bridge/panes/tmux/index.ts';
import { MAX_PACKET_BYTES, PacketLimiter } from '../../broker/packet-limiter.ts';
import { readProcessTable, readPsTable } from '../../client/processes/process-table.ts';
import { addressOf } from '../../client/settings.ts';
import { greet } from '../../client/transport/greeting.ts';
import { publishOnce } from '../../client/transport/publish-once.ts';
import { PROOF_USER } from '../../protocol/credentials.ts';
import { DONE, OPERATOR, startBroker } from '../broker/rig.ts';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';
import {
  chunksOf,
  cuts,
  damagedJson,
  forAll,
  mutated,
  oddText,
  pick,
  scratchFolder,
  textOf,
  unlessRefused,
} from './inputs.ts';

const EVENTS = 'jobwire/jobs/a/events';
const CONNACK = { cmd: 'connack', returnCode: 0 };
const bytesOf = (...packets) => Buffer.concat(packets.map((one) => mqttPacket.generate(one)));

function packetsIn(bytes: Buffer) {
  const packets: any[] = [];
  const parser = mqttPacket.parser().on('error', () => {});
  parser.on('packet', (packet) => packets.push(packet)).parse(bytes);
  return packets;
}

function damagedBytes(...samples: Buffer[]) {
  const byte = fc.nat(255).map((code) => String.fromCharCode(code));
  const texts = samples.map((bytes) => bytes.toString('latin1'));
  return mutated(texts, byte).map((text) => Buffer.from(text, 'latin1'));
}

/** A server that answers each connection with the chunks of `script`, and hangs up. */
async function scriptedServer(where: object) {
  const script = { chunks: [] as Buffer[] };
  const server = createServer({ noDelay: true }, (socket) => {
    socket.on('error', () => {});
    socket.once('data', async () => {
      for (const chunk of script.chunks) {
        socket.write(chunk);
        await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
      }
      socket.end();
    });
  });
  await once(server.listen(where), 'listening');
  onTestFinished(() => void server.close());
  const { port = 1 } = server.address() as any;
  return Object.assign(script, { address: addressOf({ url: `mqtt://127.0.0.1:${port}` }) });
}

function report(address) {
  return publishOnce({ address, clientId: 'a', topic: EVENTS, payload: DONE } as any);
}

test('the packet limiter passes the same bytes however they are cut, and loses no packet', async () => {
  const through = (chunks: Buffer[]) => {
    const limiter = new PacketLimiter();
    const passed: Buffer[] = [];
    for (const chunk of chunks) {
      const bytes = limiter.filter(chunk);
      if (!bytes) return 'closed';
      passed.push(bytes);
    }
    return Buffer.concat(passed).toString('latin1');
  };
  const streamOf = (sizes: number[]) =>
    bytesOf(
      { cmd: 'connect', clientId: 'a' },
      ...sizes.map((size) => ({ cmd: 'publish', topic: 'a', payload: Buffer.alloc(size, 200) })),
    );
  await forAll(300, [damagedBytes(streamOf([0, 124, 125, 300])), cuts], (bytes, places) => {
    expect(through(chunksOf(bytes, places))).toBe(through([bytes]));
  });
  const fitting = MAX_PACKET_BYTES - 3;
  const sizes = fc.array(pick([0, 125, 16_381, fitting, fitting + 1]), { maxLength: 4 });
  await forAll(15, [sizes, cuts], (sent, places) => {
    const passed = Buffer.from(through(chunksOf(streamOf(sent), places)), 'latin1');
    const [, ...messages] = packetsIn(passed);
    expect(messages.map(({ payload }) => payload.length)).toEqual(
      sent.map((size) => Math.min(size, fitting)),
    );
  });
});

test('the MQTT 5 adapter answers every request with a code for each filter, whatever they hold', async () => {
  const rig = await startBroker();
  const filter = fc.oneof(
    mutated(['jobwire/#', 'jobwire/jobs/+/state', '$share/a/jobwire/#']),
    pick(['constructor', '__proto__', 'toString/#', '']),
  );
  const step = fc.tuple(
    pick(['subscribe', 'unsubscribe', 'publish']),
    fc.array(filter, { minLength: 1, maxLength: 3 }),
    mutated([EVENTS]).filter((topic) => /^[^+#$\0][^+#\0]*$/.test(topic)),
    damagedJson([{ event: 'progress' }]),
  );
  await forAll(40, [pick([undefined, OPERATOR]), fc.array(step)], async (token, steps) => {
    const wire = await rig.connect({ token });
    const held = new Set();
    for (const [cmd, given, topic, payload] of steps) {
      const filters = [...new Set(given.map((text) => text.toWellFormed().replaceAll('\0', '')))];
      if (cmd === 'publish') {
        expect([0, 0x87, 0x90, 0x99]).toContain((await wire.publish(topic, payload)).reasonCode);
      } else if (cmd === 'subscribe') {
        const messageId = 900;
        wire.send({ cmd, messageId, subscriptions: filters.map((topic) => ({ topic, qos: 1 })) });
        const { granted } = await wire.next('suback');
        expect(granted).toHaveLength(filters.length);
        for (const [at, code] of granted.entries()) if (code === 1) held.add(filters[at]);
      } else {
        wire.send({ cmd, messageId: 900, unsubscriptions: filters });
        const { granted } = await wire.next('unsuback');
        expect(granted.map((code) => code === 0)).toEqual(filters.map((one) => held.has(one)));
        for (const one of filters) held.delete(one);
      }
    }
    await wire.leave();
  });
});

test("emit takes a broker's damaged answer for a failure, and never for a proof or a PUBACK", async () => {
  const broker = await scriptedServer({ host: '127.0.0.1', port: 0 });
  const answers = damagedBytes(
    bytesOf(CONNACK, { cmd: 'puback', messageId: 1 }),
    bytesOf(CONNACK, { cmd: 'publish', topic: PROOF_USER, payload: 'f'.repeat(64) }),
    bytesOf({ cmd: 'connack', returnCode: 5 }),
    Buffer.from('HTTP/1.1 400 Bad Request\r\n\r\n'),
  );
  await forAll(100, [answers, cuts], async (bytes, places) => {
    broker.chunks = chunksOf(bytes, places);
    const greeting = await unlessRefused(() => greet(broker.address, undefined));
    expect(greeting?.has(OPERATOR)).toBeFalsy();
    const sent = await unlessRefused(() => report(broker.address).then(() => true));
    if (sent) expect(packetsIn(bytes).map(({ cmd }) => cmd)).toContain('puback');
  });
});

test('a message that the broker sends unasked does not acknowledge a report', async () => {
  const broker = await scriptedServer({ host: '127.0.0.1', port: 0 });
  broker.chunks = [bytesOf(CONNACK, { cmd: 'publish', topic: 'welcome', payload: 'Hello' })];
  await expect(report(broker.address)).rejects.toMatchObject({ code: 'MESH_UNREACHABLE' });
});

test("herdr's damaged reply is a value or a stated failure, however it is cut", async () => {
  const path = join(scratchFolder(), 'herdr');
  const herdr = await scriptedServer({ path });
  const pane = { pane_id: 'w1:p1', terminal_id: 't', agent_status: 'idle', cwd: '/完了🎉' };
  const replies = damagedJson([
    { result: { snapshot: { version: '0.9', panes: [pane], agents: [{ ...pane, name: 'a' }] } } },
    { error: { code: 'timeout', message: 'Too slow' } },
  ]);
  const answerTo = (chunks: Buffer[]) => {
    herdr.chunks = chunks;
    return call(path, { method: 'session.snapshot', params: {}, result: snapshotResult }, 60_000);
  };
  await forAll(80, [replies, cuts], async (reply, places) => {
    const bytes = Buffer.from(`${reply}\n`);
    const whole = await answerTo([bytes]);
    expect(['ok', 'refused', 'broken']).toContain(whole.kind);
    expect(await answerTo(chunksOf(bytes, places))).toEqual(whole);
  });
});

const fileName = textOf('a', ' ', ') Z 1 ', '\n  1 1 1 S ', '#{pid}', '%end 1 1 1').map(
  (text) => `x${text.toWellFormed().replace(/[/\0]/g, '')}`,
);

test("no program's name confuses a process table", () => {
  const folder = scratchFolder();
  let count = 0;
  return forAll(5, [fc.array(fileName, { minLength: 4, maxLength: 4 })], async (names) => {
    const children = names.map((name) => {
      const program = join(folder, `${count++}`, name);
      mkdirSync(join(program, '..'));
      symlinkSync('/bin/cat', program);
      return spawn(program, { env: { MARK: 'here' } });
    });
    try {
      // Linux shows no environment until a program has wholly started.
      await Promise.all(
        children.map(({ stdin, stdout }) => stdin.write('x') && once(stdout, 'data')),
      );
      for (const table of [readProcessTable(), readPsTable()]) {
        for (const entry of children.map(({ pid }: any) => table.entry(pid))) {
          expect(entry).toMatchObject({ parentPid: process.pid, zombie: false });
          expect(entry?.hasVariable('MARK=here')).toBe(true);
        }
      }
    } finally {
      await Promise.all(children.map((child) => child.stdin.end() && once(child, 'exit')));
    }
  });
});

test("no folder or text of one pane changes what is read of it or of tmux's other panes", async ({
  world,
}) => {
  await world.session('plain', 'sh', '-c', 'echo steady; exec cat');
  const tmux = createTmux({ sockets: [world.tmuxSocket], log: pino({ level: 'silent' }) });
  world.defer(() => tmux.close());
  const line = textOf('%begin 1 1 1', '%end 1 1 1', '%output %0 x', '%exit', '\\033', '#{pid}').map(
    (text) => text.replace(/[^ -~é完]/g, '').trimEnd(),
  );
  let count = 0;
  await forAll(6, [fileName, fc.array(line)], async (name, lines) => {
    const session = `s${count++}`;
    const folder = join(world.dir, session, name);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'text'), [...lines, 'the end'].join('\n'));
    await world.session(session, 'sh', '-c', `cd ../${session}/x* && exec cat text -`);
    const [sight, pane] = await until(async () => {
      const seen = await tmux.look(new Set());
      const { pane }: any = seen.resolve(`tmux:${session}`);
      return pane.screen.includes('the end') && [await tmux.look(new Set([pane.id])), pane];
    });
    const { screen, ...found } = sight.find(pane.id).pane;
    expect(screen.replace(/\s/g, '')).toBe(`${lines.join('')}the end`.replace(/\s/g, ''));
    expect(found).toMatchObject({ folder, foreground: 'program', commandLines: ['cat text -'] });
    expect(sight.resolve('tmux:plain').pane.screen.trim()).toBe('steady');
    expect(sight.panes).toHaveLength(2);
    await world.tmux('kill-session', '-t', `=${session}`);
  });
});

test('the dashboard answers any path and headers without a fault, and lets only the token in', async ({
  world,
}) => {
  const up = await world.up('--no-bridge');
  const { host, port } = new URL(/dashboard at (\S+)/.exec(up.stdout)?.[1] ?? '');
  await world.emit('a', 'started');
  const inHeader = oddText.map((text) => text.replace(/[^!-~\xa1-\xff]/g, ''));
  const inPath = oddText.map((text) => encodeURI(text.toWellFormed()).replace('%25', '%'));
  const mostly = (text) =>
    fc.oneof({ arbitrary: fc.constant(text), weight: 3 }, mutated([text], inHeader));
  const paths = ['api/jobs/a?after=1', 'api/jobs/a/retry', 'api/approvals/a.1/deny', 'events'];
  const authorization = `Bearer ${world.token}`;
  const headers = fc.record({
    host: mostly(host),
    authorization: mostly(authorization),
    'last-event-id': mostly('1'),
  });
  const inputs = [pick(['GET', 'POST']), mutated(paths, inPath), headers];
  await forAll(100, inputs, async (method, path, given) => {
    const status: any = await new Promise((resolve, reject) => {
      const options = { method, path: `/${path}`, headers: given, agent: false, setHost: false };
      const sent = request({ host: '127.0.0.1', port, ...options }, (response) => {
        resolve(response.statusCode);
        response.destroy();
      });
      sent.on('error', reject).end();
    });
    expect(status).toBeLessThan(500);
    if (
      /^(api\/|events$)/.test(path) &&
      !/\.\./.test(path) &&
      !given.authorization.endsWith(world.token)
    )
      expect(status).toBeGreaterThanOrEqual(400);
  });
});
