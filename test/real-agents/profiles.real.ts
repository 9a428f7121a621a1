import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { describe, type TestContext, test } from 'vitest';
import { loadProfiles } from '../../agents-bridge/panes/profiles/index.ts';
import { KINDS } from './agents.ts';
import { launch, setUp } from './launch.ts';
import type { Script } from './mock-model.ts';

const profiles = loadProfiles('no-such-folder');
const TMUX_KEYS = { escape: 'Escape', 'ctrl+c': 'C-c', enter: 'Enter' };

describe.concurrent.for(KINDS)('%s', (kind) => {
  const reader = profiles.get(kind);
  if (!reader?.interruptKey || !reader.freshCommand) throw new Error(`Incomplete profile: ${kind}`);
  const { interruptKey, freshCommand } = reader;

  async function start(context: TestContext, script: Script) {
    const { model, pane } = await launch(context, kind, script);
    const reach = (state: string, showing = '') =>
      pane.until(
        (view) => reader?.read(view, Date.now()).state === state && view.screen.includes(showing),
      );
    // Gemini CLI draws its composer a moment before it switches bracketed paste on.
    await reach('ready');
    await sleep(2000);
    await reach('ready');
    return { model, pane, reach };
  }

  test('a first line of "Task:" keeps ! and / from being commands', async (context) => {
    const { model, pane, reach } = await start(context, ({ earlier }) => ({
      text: `Answer ${earlier.filter((text) => text.startsWith('Task:')).length}`,
    }));
    // If /help is the last word, Enter makes Qwen Code complete it instead of submitting.
    const prompts = ['Task:\n!echo hi', `Task:\n/help${kind === 'qwen' ? '\n\nThanks.' : ''}`];
    for (const [index, prompt] of prompts.entries()) {
      await pane.submit(prompt);
      await reach('ready', `Answer ${index}`);
    }
    context.expect(model.prompts().map((text) => text.trim())).toEqual(prompts);
  });

  test('the new-conversation command forgets the last one', async (context) => {
    const { model, pane, reach } = await start(context, ({ prompt }) => ({ text: `Re ${prompt}` }));
    await pane.submit('apples');
    await reach('ready', 'Re apples');
    await pane.submit(freshCommand);
    await pane.until(({ screen }) => !screen.includes('apples'));
    await reach('ready');
    await pane.submit('pears');
    await reach('ready', 'Re pears');
    context.expect(model.turns.at(-1)?.earlier.join()).not.toContain('apples');
  });

  test('the interrupt key ends a turn', async (context) => {
    const { pane, reach } = await start(context, () => ({ stall: true, after: 'So far\n\nand\n' }));
    await pane.submit('Think');
    await reach('busy', 'So far');
    await pane.press(TMUX_KEYS[interruptKey]);
    // Qwen Code puts the prompt back into its composer.
    await reach(kind === 'qwen' ? 'draft' : 'ready');
  });

  test('runs a shell command headless', async (context) => {
    const script: Script = ({ toolResults }) =>
      toolResults.length ? { text: 'All done' } : { shell: 'touch made ../outside' };
    const { agent } = await setUp(context, kind, script, { allowShell: true });
    const [program = '', ...args] = agent.headlessArgv('Make a file');
    const running = promisify(execFile)(program, args, { env: agent.env, cwd: agent.workdir });
    running.child.stdin?.end();
    context.expect((await running).stdout).toContain('All done');
    context.expect(existsSync(`${agent.workdir}/made`)).toBe(true);
    // Only Codex has a sandbox by default.
    context.expect(existsSync(`${agent.home}/outside`)).toBe(kind !== 'codex');
  });

  test('shows an HTTP error and is ready again', async (context) => {
    const { pane, reach } = await start(context, () => ({ status: 400 }));
    await pane.submit('Fail');
    await reach('ready', 'Scripted');
  });
});

test("the cursor tells Claude Code's suggestion from the same words typed", async (context) => {
  const env = { CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: 'true' };
  const { pane } = await launch(context, 'claude', () => ({ text: 'Fine.' }), { env });
  const reach = (rule: string, text: string) =>
    pane.until((view) => {
      const [first] = profiles.get('claude')?.read(view, 0).matches ?? [];
      return first?.rule === rule && first.text === text;
    });
  await pane.until(/for shortcuts/);
  for (const prompt of ['one', 'two', 'three']) {
    await pane.submit(prompt);
    await sleep(2500);
  }
  await pane.press('BTab');
  await pane.until(/accept edits/);
  await reach('composer.suggestion', 'Demo task');
  await pane.press('-l', 'Demo task');
  await reach('composer.prompt', 'Demo task');
});
