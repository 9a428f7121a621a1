import { describe, expect, test } from 'vitest';
import { type PromptScript, VERSIONS } from './double.ts';
import { look, paneIn, rig, rigWithAgent, until } from './rig.ts';

const MAYBE_SENT = { outcome: 'sent', submitted: true, sawWorking: false };

describe.each(VERSIONS)('herdr %s', (version) => {
  test('a prompt is pasted once, submitted, and seen to start work', async () => {
    const { adapter, agent, pane } = await rigWithAgent({ version });
    expect(await adapter.paste(pane, 'a "é"\n\nb')).toEqual({ ...MAYBE_SENT, sawWorking: true });
    expect(agent.written).toEqual(['\x1b[200~a "é"\n\nb\x1b[201~', '\r']);
  });

  test('every outcome is sorted, and none is retried', async () => {
    const refusals = [
      'invalid_request',
      'empty_agent_prompt',
      'agent_not_found',
      'agent_target_ambiguous',
      'agent_blocked',
      'agent_not_ready',
    ];
    const unknown = { outcome: 'unknown' };
    const cases: [PromptScript, object][] = [
      ...refusals.map((error): [PromptScript, object] => [{ error }, { outcome: 'not_sent' }]),
      [{ error: 'agent_prompt_failed' }, version === '0.9' ? unknown : { outcome: 'not_sent' }],
      [{ error: 'timeout' }, MAYBE_SENT],
      [{ error: 'agent_prompt_stalled' }, MAYBE_SENT],
      [{ error: 'agent_prompt_stalled', typed: 'paste' }, MAYBE_SENT],
      [{ onEnter: (agent) => agent.crash() }, MAYBE_SENT],
      [{ onEnter: (agent) => agent.setStatus('blocked') }, MAYBE_SENT],
      [{ error: 'server_unavailable' }, unknown],
      [{ error: 'internal_error' }, unknown],
      [{ error: 'a_code_of_the_future' }, unknown],
      [{ hangUp: true }, unknown],
      [{ hangUp: true, typed: 'nothing' }, unknown],
    ];
    const sorted = cases.map(async ([script, expected]) => {
      const { herdr, adapter, pane, calls } = await rigWithAgent({ version });
      herdr.scriptPrompt(script);
      const typed = await adapter.paste(pane, 'go');
      expect(typed, JSON.stringify(script)).toMatchObject(expected);
      expect(calls('agent.prompt')).toHaveLength(1);
      expect(herdr.typed.length).toBeLessThanOrEqual(typed.outcome === 'not_sent' ? 0 : 1);
    });
    await Promise.all(sorted);
  });

  test('an agent that was working already is not seen to start', async () => {
    const { adapter, agent, pane } = await rigWithAgent({ version });
    agent.setStatus('working');
    expect(await adapter.paste(pane, 'go')).toEqual(MAYBE_SENT);
  });

  test('no answer is unknown', async () => {
    const { herdr, adapter, pane } = await rigWithAgent(
      { version },
      { promptWaitMs: 1, callMs: 400 },
    );
    herdr.scriptPrompt({ silent: true });
    await until(async () => expect((await adapter.paste(pane, 'go')).outcome).toBe('unknown'));
    expect(herdr.typed).toHaveLength(1);
  });

  test('a frozen herdr is given no prompt that it could type on waking', async () => {
    const { herdr, adapter, pane } = await rigWithAgent({ version }, { callMs: 50 });
    herdr.freeze();
    expect((await adapter.paste(pane, 'go')).outcome).toBe('not_sent');
    herdr.thaw();
    expect(herdr.typed).toEqual([]);
  });

  test.each(['restart', 'stop', 'crash', 'close'] as const)(
    'nothing is typed after a %s',
    async (act) => {
      const { herdr, adapter, agent, pane } = await rigWithAgent({ version });
      await (act === 'crash' || act === 'close' ? agent[act]() : herdr[act]());
      expect((await adapter.paste(pane, 'go')).outcome).toBe('not_sent');
      expect(await adapter.press(pane, 'enter')).toBe(false);
      expect(herdr.typed).toEqual([]);
    },
  );

  test('a dialog or an oversized prompt is refused before herdr is asked', async () => {
    const { adapter, agent, pane, calls } = await rigWithAgent({ version });
    const why = expect.stringContaining('1 MiB');
    expect(await adapter.paste(pane, 'é'.repeat(600_000))).toEqual({ outcome: 'not_sent', why });
    agent.setStatus('blocked');
    expect((await adapter.paste(pane, 'go')).outcome).toBe('not_sent');
    expect(calls('agent.prompt')).toEqual([]);
  });

  test('keys and prompts reach a backing terminal, and its screen is read', async () => {
    const { herdr, adapter } = await rig({ version }, { promptWaitMs: 50 });
    let bytes = '';
    const write = (more: string) => {
      bytes += more;
    };
    herdr.addPane({ terminal: { screen: () => `${bytes.length}`, title: () => 'mock', write } });
    const pane = paneIn((await look(adapter)).resolve('herdr:w1:p1'));
    for (const key of ['escape', 'ctrl+c', 'enter'] as const) {
      expect(await adapter.press(pane, key)).toBe(true);
    }
    expect(await adapter.paste(pane, 'go')).toEqual(MAYBE_SENT);
    await until(() => expect(bytes).toBe('\x1b\x03\r\x1b[200~go\x1b[201~\r'));
    expect((await look(adapter, pane.id)).panes).toMatchObject([{ screen: '18', title: 'mock' }]);
  });

  test('a label is sent on change and after a handoff, and is cleared', async () => {
    const { herdr, adapter, agent, pane, calls } = await rigWithAgent({ version });
    const show = (label: string | null) =>
      until(async () => {
        await look(adapter, pane.id);
        adapter.label?.(pane, label);
        const shown = label ? { $job: label, display_agent: `review · ${label}` } : {};
        expect(agent.metadata).toEqual(shown);
      });
    for (const label of [
      null,
      'j1 running',
      'j1 running',
      'j1 blocked',
      null,
      null,
      'j2 running',
    ]) {
      await show(label);
    }
    expect(calls('pane.report_metadata')).toHaveLength(4);
    await herdr.handoff();
    await show('j2 running');
    await adapter.close();
    expect(agent.metadata).toEqual({});
  });

  test('a label is renewed, and runs out when the bridge stops renewing it', async () => {
    const { adapter, agent, pane, calls } = await rigWithAgent({ version }, { labelTtlMs: 150 });
    await until(() => {
      adapter.label?.(pane, 'j1 running');
      expect(calls('pane.report_metadata').length).toBeGreaterThan(1);
    });
    await until(() => expect(agent.metadata).toEqual({}));
  });
});
