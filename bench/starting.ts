import { execFile } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { compare, inTurns, type Row, type Settings, under } from './figures.ts';
import { ManyPanes } from './many-panes.ts';
import type { Rig, Site } from './rig.ts';

const AGENTS = 50;
const DELIVERIES = 200;

/** The least that an agent is: a Node program that draws a prompt, and notes each message that it gets. */
const AGENT = `process.stdin.setRawMode(true).setEncoding('utf8');
process.stdout.write('\\x1b[?2004hagent> ');
process.stdin.on('data', (text) => {
  process.stdout.write(text.replace(/\\x1b\\[20[01]~/g, ''));
  if (!text.endsWith('\\r')) return;
  require('node:fs').appendFileSync('prompts', process.env.JOBWIRE_JOB + '\\n');
  process.stdout.write('\\nWorking.\\n');
});`;

/** It opens every pane before it waits for the first, which is the quicker way. */
const SHELL_LOOP = `for n in $(seq ${AGENTS}); do tmux -S loop new-session -d -s a$n "$0" agent.cjs; done
for n in $(seq ${AGENTS}); do until tmux -S loop capture-pane -p -t =a$n: | grep -q 'agent>'; do sleep 0.1; done; done`;

function folderWithAgent(rig: Rig): string {
  const folder = rig.folder();
  writeFileSync(join(folder, 'agent.cjs'), AGENT);
  return folder;
}

async function byShell(rig: Rig, { env }: Site): Promise<number> {
  const cwd = folderWithAgent(rig);
  const startMs = performance.now();
  await promisify(execFile)('sh', ['-c', SHELL_LOOP, process.execPath], { cwd, env });
  const tookMs = performance.now() - startMs;
  await promisify(execFile)('tmux', ['-S', 'loop', 'kill-server'], { cwd, env });
  return tookMs;
}

async function byJobwire(rig: Rig, site: Site): Promise<number> {
  const mesh = await rig.client(site);
  const workdir = folderWithAgent(rig);
  const log = join(workdir, 'prompts');
  const prompts = (): string[] =>
    existsSync(log) ? readFileSync(log, 'utf8').trim().split('\n') : [];
  const job = {
    prompt: 'Review the parser',
    workdir,
    start: [{ name: 'agent', command: [process.execPath, 'agent.cjs'] }],
  };
  const startMs = performance.now();
  const states = await Promise.all(Array.from({ length: AGENTS }, () => mesh.submit(job)));
  while (new Set(prompts()).size < AGENTS) await sleep(20);
  const tookMs = performance.now() - startMs;
  await sleep(3000);
  if (prompts().length !== AGENTS) throw new Error('A prompt was typed twice.');
  await Promise.all(states.map(({ job_id }) => mesh.cancel(job_id)));
  while ((await mesh.agents()).length > 0) await sleep(200);
  return tookMs;
}

async function undelivered(rig: Rig): Promise<number> {
  const site = await rig.site('SQLite');
  const panes = new ManyPanes(
    site.env.JOBWIRE_TMUX_SOCKET ?? '',
    rig.folder(),
    DELIVERIES,
    site.env,
  );
  const server = await rig.up(site);
  const mesh = await rig.client(site);
  const deliver = async (pane: number): Promise<boolean> => {
    const { job_id } = await mesh.submit({
      prompt: 'Review the parser',
      agent: 'claude',
      agentSession: `tmux:a${pane}`,
    });
    return (
      (await mesh.waitUntil(job_id, ({ status }) => status !== 'pending')).status === 'running'
    );
  };
  const outcomes = await Promise.all(
    Array.from({ length: DELIVERIES }, (_, pane) => deliver(pane)),
  );
  await server.stop();
  panes.close();
  return outcomes.filter((isDelivered) => !isDelivered).length;
}

export async function starting(rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const site = await rig.site('SQLite');
  const server = await rig.up(site);
  const times = await inTurns(rounds, {
    ours: () => byJobwire(rig, site),
    shell: () => byShell(rig, site),
  });
  await server.stop();
  const lost: number[] = [];
  while (lost.length < rounds) lost.push(await undelivered(rig));
  return [
    compare(
      `${AGENTS} agents started, until each has its prompt: ms`,
      times.ours,
      ['A shell loop, until each is ready', times.shell],
      { atMost: 2 },
    ),
    under(`${DELIVERIES} deliveries at once: undelivered`, lost, 1),
  ];
}
