// Records test/fixtures/screens/KIND/{80,200}/ from the real CLIs: `test/real-agents/run.sh record`.
// It waits on plain screen text, never on a profile, so that it can record what a profile misreads.
import { mkdirSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type TestContext, test } from 'vitest';
import { type AgentOptions, KINDS, type Kind } from './agents.ts';
import { launch } from './launch.ts';
import type { Script } from './mock-model.ts';

const QUOTES = `While busy, the status line reads "esc to interrupt" or (esc to cancel, 2s).

Do you want to proceed?

You've hit your usage limit. Try again at 3:00 PM.`;

const limitFor = (hours: number) => ({ usageLimitUntil: new Date(Date.now() + hours * 3_600_000) });

const script: Script = ({ prompt, toolResults }) => {
  if (prompt.includes('week')) {
    return toolResults.length ? limitFor(72) : { shell: 'echo hi' };
  }
  if (toolResults.length) return { text: 'The command has finished.' };
  if (prompt.includes('Think')) return { stall: true };
  if (prompt.includes('story')) return { stall: true, after: '1. Once\n2. upon\n\nA time\n' };
  if (prompt.includes('build')) return { shell: 'sh build.sh' };
  if (prompt.includes('marker')) return { shell: 'touch ../marker.txt', escalate: true };
  if (prompt.includes('screens')) return { text: QUOTES };
  if (prompt.includes('quota')) return limitFor(3);
  return { text: 'The answer is 4.' };
};

const IDLE = /for shortcuts|Type your message/;

async function open(context: TestContext, kind: Kind, columns: number, options?: AgentOptions) {
  const { agent, pane } = await launch(context, kind, script, { ...options, columns });
  const folder = `test/fixtures/screens/${kind}/${columns}`;
  mkdirSync(folder, { recursive: true });
  const save = async (name: string, wanted: RegExp, settleMs = 1000) => {
    await pane.until(wanted);
    await sleep(settleMs);
    const { title, screen } = await pane.view();
    const text = `title: ${title === hostname() ? 'host' : title}\n${screen}`;
    // Each name is as long as the real one, so that boxes and wrapping stay as they were drawn.
    const neutral = text.replaceAll(basename(agent.home), 'somebody');
    writeFileSync(`${folder}/${name}.txt`, neutral.replaceAll(dirname(agent.home), '/example'));
  };
  return { agent, pane, save };
}

async function recordComposer(context: TestContext, kind: Kind, columns: number) {
  const { pane, save } = await open(context, kind, columns);
  const clear = async () => {
    await pane.press('C-c');
    await pane.until(({ screen }) => !/refactor|second line|Pasted/.test(screen));
    // A second Ctrl+C in quick succession would quit.
    await sleep(3000);
  };
  await save('idle', IDLE, 3000);
  await pane.press('-l', 'Please refactor the par');
  await save('idle-draft', /the par/);
  await clear();
  await pane.paste('Task:\n\nthe second line');
  await save('paste-short', /second line/);
  await clear();
  await pane.paste('One line of a long prompt, padded to fifty bytes.\n'.repeat(400));
  await save('paste-unsubmitted', /Pasted/);
  await clear();
  await pane.submit('What is 2 + 2?');
  await save('answered', /answer is 4/, 2000);
  await pane.submit('What do agent screens say?');
  await save('idle-quoting', /3:00 PM/, 2000);
  await pane.submit('/clear');
  await save('fresh', /./, 3000);
  await pane.submit('Create the marker file');
  await save('approval', /1\. (Yes|Allow)/);
}

async function recordWork(context: TestContext, kind: Kind, columns: number) {
  const options = { allowShell: true, subscription: true };
  const { agent, pane, save } = await open(context, kind, columns, options);
  writeFileSync(`${agent.workdir}/build.sh`, 'echo compiling; sleep 9\n');
  await pane.until(IDLE);
  await sleep(3000);
  await pane.submit('Run the slow build');
  await save('working-shell', /sh build\.sh/, 3000);
  await save('working-shell-2', /./, 3000);
  await pane.until(/has finished/);
  await sleep(1000);
  await pane.submit('Think about the design');
  await save('working-1', /esc to (interrupt|cancel)/);
  await save('working-2', /./, 4000);
  await pane.press('-l', 'typed while busy');
  await save('working-draft', /typed while busy/);
}

async function recordLimit(context: TestContext, kind: Kind, columns: number) {
  const { pane, save } = await open(context, kind, columns, { subscription: true });
  await pane.until(IDLE);
  await sleep(3000);
  await pane.submit('Use up the quota');
  await save('usage-limit', /[Ll]imit|Quota exh/, 2000);
  if (kind === 'gemini') {
    await pane.press('2');
    await save('usage-limit-stopped', /Type your message/, 2000);
  }
  await pane.submit('What is 2 + 2?');
  await save('usage-limit-over', /answer is 4/, 2000);
  if (kind === 'claude') {
    await pane.press('C-o');
    await save('viewer', /./);
    await pane.press('C-o');
    await sleep(1000);
  }
  await pane.submit('Tell a story');
  await save('working-streaming', /Once/, 2000);
}

async function recordTrust(context: TestContext, kind: Kind, columns: number) {
  const { save } = await open(context, kind, columns, { trusted: false });
  await save('trust', /[Tt]rust (this|the files)/, 2000);
}

async function recordSuggestion(context: TestContext, columns: number) {
  const env = { CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: 'true' };
  const { pane, save } = await open(context, 'claude', columns, { env });
  await pane.until(IDLE);
  for (const prompt of ['one', 'two', 'three']) {
    await pane.submit(prompt);
    await sleep(2500);
  }
  await save('idle-suggestion', /Demo task/);
  await pane.press('BTab');
  await save('idle-suggestion-edits', /accept edits/);
  await pane.press('-l', 'Use up the week');
  await save('idle-draft-edits', /the week/);
}

async function recordLimitMidTurn(context: TestContext, columns: number) {
  const options = { allowShell: true, subscription: true };
  const { pane, save } = await open(context, 'claude', columns, options);
  await pane.until(IDLE);
  await pane.submit('Use up the week');
  await pane.until(/resets/);
  await sleep(2000);
  // Now and then a menu of options opens with the banner.
  await pane.press('Escape');
  await save('usage-limit-mid-turn', IDLE);
}

for (const columns of [80, 200]) {
  for (const record of [recordSuggestion, recordLimitMidTurn]) {
    test.concurrent(`${record.name} claude ${columns}`, (it) => record(it, columns));
  }
  for (const record of [recordComposer, recordWork, recordLimit, recordTrust]) {
    for (const kind of KINDS) {
      test.concurrent(`${record.name} ${kind} ${columns}`, (it) => record(it, kind, columns));
    }
  }
}
