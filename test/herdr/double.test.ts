import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { describe, expect, test } from 'vitest';
import { type HerdrDouble, hasSchema, VERSIONS } from './double.ts';
import { rig, until } from './rig.ts';
import { violationIn } from './schema.ts';

function open(herdr: HerdrDouble, method: string, params: object = {}) {
  const socket = connect(herdr.socketPath);
  const lines: any[] = [];
  socket.write(`${JSON.stringify({ id: 'q', method, params })}\n`);
  createInterface(socket)
    .on('line', (line) => lines.push(JSON.parse(line)))
    .on('error', () => socket.destroy());
  const closed = new Promise((resolve) => socket.on('close', resolve));
  return { socket, lines, closed };
}

/** Returns only when the double has closed the connection. */
async function ask(herdr: HerdrDouble, method: string, params?: object) {
  const { lines, closed } = open(herdr, method, params);
  await closed;
  return lines[0];
}

async function subscribe(herdr: HerdrDouble, ...subscriptions: object[]) {
  const stream = open(herdr, 'events.subscribe', { subscriptions });
  await until(() => expect(stream.lines[0].result.type).toBe('subscription_started'));
  return stream;
}

test("lines are checked against herdr's schema", async ({ skip }) => {
  skip(!hasSchema, "herdr's schema is absent, so no line was checked against it");
  const { herdr } = await rig({});
  await ask(herdr, 'pane.read', { pane_id: 'w1:p1', source: 'recent-unwrapped' });
  herdr.addPane({ status: 'asleep' as never });
  await ask(herdr, 'agent.list');
  const kinds = herdr.violations.splice(0).map((violation) => violation.split(' ')[0]);
  expect(kinds).toEqual(['request', 'success_response']);
  expect(violationIn('event', { event: 'pane_closed', data: {} })).not.toBeNull();
});

describe.each(VERSIONS)('the double of herdr %s', (version) => {
  const modern = version === '0.9';
  const status = (pane_id?: string) => ({ type: 'pane.agent_status_changed', pane_id });

  test('refuses a status subscription without a known pane', async () => {
    const { herdr } = await rig({ version });
    expect(
      await ask(herdr, 'events.subscribe', { subscriptions: [status('w9:p9')] }),
    ).toMatchObject({
      id: modern ? 'q' : 'q:sub:0:probe',
      error: { code: 'pane_not_found' },
    });
    expect(await ask(herdr, 'events.subscribe', { subscriptions: [status()] })).toMatchObject({
      id: modern ? 'q' : '',
      error: { code: 'invalid_request' },
    });
    expect(herdr.violations.splice(0)).toHaveLength(hasSchema ? 1 : 0);
  });

  test.each(['end', 'write'] as const)('drops a subscriber on %s', async (act) => {
    const { herdr } = await rig({ version });
    const { socket, closed } = await subscribe(herdr, { type: 'pane.created' });
    if (act === 'end') socket.end();
    else socket.write('\n');
    await closed;
    await until(() => expect(herdr.events.subscribers.size).toBe(0));
  });

  test('shows a crash as a release and done, and only 0.8.2 replays', async () => {
    const { herdr } = await rig({ version });
    const pane = herdr.addPane({ status: 'working' });
    const { lines } = await subscribe(herdr, { type: 'pane.agent_detected' }, status(pane.paneId));
    pane.crash();
    const named = (event: string) => lines.filter((line) => line.event === event);
    await until(() =>
      expect(named('pane_agent_detected').map((line) => line.data.released)).toEqual(
        modern ? [true] : [undefined, true],
      ),
    );
    await until(() =>
      expect(named('pane.agent_status_changed')).toMatchObject([
        { data: { agent_status: 'done' } },
      ]),
    );
  });

  test('loses events, and only 0.9 says so', async () => {
    const { herdr } = await rig({ version });
    const { lines } = await subscribe(herdr, { type: 'pane.created' });
    herdr.loseEvents(() => herdr.addPane());
    herdr.addPane();
    const next = modern
      ? { id: 'q', error: { code: 'events_lost' } }
      : { data: { pane: { pane_id: 'w1:p2' } } };
    await until(() => expect(lines.slice(1)).toMatchObject([next]));
  });

  test('keeps one counter, a still revision and done by focus, until a restart', async () => {
    const { herdr } = await rig({ version });
    const list = async () => (await ask(herdr, 'agent.list')).result.agents;
    const panes = [true, false].map((focused) => herdr.addPane({ focused, status: 'working' }));
    const [{ revision, terminal_id }] = await list();
    for (const pane of panes) {
      pane.screen = 'output';
      pane.setStatus('idle');
    }
    expect(await list()).toMatchObject([
      { agent_status: 'idle', state_change_seq: 1, revision },
      { agent_status: 'done', state_change_seq: 2 },
    ]);
    panes[1]?.setFocus(true);
    const [, seen] = await list();
    expect(seen).toMatchObject({ agent_status: 'idle', state_change_seq: 2 });
    expect(seen.completion_seq).toBe(modern ? 2 : undefined);
    await herdr.restart();
    const [restored] = await list();
    expect(restored).toMatchObject({ pane_id: 'w1:p1', state_change_seq: 0 });
    expect(restored.terminal_id).not.toBe(terminal_id);
  });

  test('answers a prompt before Enter in 0.8.2, and after it in 0.9', async () => {
    const { herdr } = await rig({ version });
    const pane = herdr.addPane();
    let answeredFirst: boolean | undefined;
    const { lines } = open(herdr, 'agent.prompt', { target: pane.paneId, text: 'go' });
    herdr.scriptPrompt({
      onEnter: () => {
        answeredFirst = lines.length > 0;
      },
    });
    await until(() => expect([answeredFirst, lines.length]).toEqual([!modern, 1]));
  });
});
