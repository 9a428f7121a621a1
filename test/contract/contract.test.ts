import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fromFile, Parser } from '@asyncapi/parser';
import { Ajv } from 'ajv';
import { expect } from 'vitest';
import { contractFiles } from '../../broker/contract.ts';
import { meshWithAgent } from '../incidents/panes.ts';
import { until } from '../support/processes.ts';
import { ROOT, test } from '../support/world.ts';

const FOLDER = join(ROOT, 'contract');
const read = (name) => JSON.parse(readFileSync(join(FOLDER, name), 'utf8'));
const document = read('asyncapi.json');

test('the committed files are what "npm run contract" writes', () => {
  const names = readdirSync(FOLDER, { recursive: true }).filter((name) => name !== 'schemas');
  expect(Object.fromEntries(names.map((name) => [name, read(name)]))).toEqual(contractFiles());
});

test('the official parser accepts the document', async () => {
  const parsed = await fromFile(new Parser(), join(FOLDER, 'asyncapi.json')).parse();
  expect(parsed.diagnostics.filter(({ severity }) => severity <= 1)).toEqual([]);
  const [state] = parsed.document.channels().get('result').messages().all();
  expect(state.payload().required()).toContain('revision');
  expect(document.channels['command-approve']['x-publishers']).toEqual(['operator', 'registry']);
  expect(document.channels['command-submit']['x-publishers']).toContain('orchestrator');
});

test('every message of a running mesh fits one schema of its channel', async ({ world }) => {
  const { run, target } = await meshWithAgent(world, 'tmux');
  const login = { username: 'operator', password: world.token };
  const seen = await world.watch('jobwire/#', { ...login, protocolVersion: 5 });
  const mesh = await world.client();
  await mesh.members.register('seated', { role: 'coder', session: target });
  await mesh.members.register('unseated');
  const id = await run();
  await world.emit(id, 'permission_required', { detail: 'May I?', ask: { key: 'k' } });
  await (await world.mqtt()).publishAsync(`jobwire/jobs/${id}/events`, '{', { qos: 1 });
  const retained = await world.watch('jobwire/#', login);
  await world.emit(id, 'completed', { usage: { input_tokens: 1, output_tokens: 2 } });
  await until(() =>
    ['/result', '/alerts', '/rejected'].every((end) => seen.some((m) => m.$topic.endsWith(end))),
  );

  const ajv = new Ajv({ strict: false });
  const checks = new Map();
  const fits = (name, message) => {
    if (!checks.has(name)) checks.set(name, ajv.compile(read(`schemas/${name}.json`)));
    return checks.get(name)(message);
  };
  const found = new Set();
  for (const { $topic, $text, $retain } of [...seen, ...retained].filter((m) => m.$text !== '')) {
    const [channel, { messages }] = Object.entries<any>(document.channels).find(([, { address }]) =>
      new RegExp(`^${address.replace(/\{\w+\}/g, '[^/]+')}$`).test($topic),
    );
    const names = Object.keys(messages).filter((name) => fits(name, JSON.parse($text)));
    expect(names, `${$topic} ${$text}`).toHaveLength(1);
    if ($retain) expect(document.operations[channel].bindings.mqtt.retain, $topic).toBe(true);
    found.add(`${channel}:${names[0]}`);
  }
  expect([...found]).toEqual(
    expect.arrayContaining([
      'state:state',
      'result:state',
      'liveness:liveness',
      'liveness:registered-agent',
      'bridgeStatus:bridge-status',
      'alerts:alert',
      'rejected:rejection',
      'events:report',
      'order:order',
      'observations:observations',
      'command-submit:command-submit',
      'reply:reply',
      'inspect:inspect',
    ]),
  );
  expect(fits('state', { ...(await world.state(id)), status: 'done' })).toBe(false);
  expect([fits('report', { event: 'completed' }), fits('report', {})]).toEqual([true, false]);
});
