import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, expect } from 'vitest';
import { freePort } from '../support/processes.ts';
import { World } from '../support/world.ts';
import { openPane, type PaneOptions } from './agent-pane.ts';
import type { Agent, AgentOptions, Kind } from './agents.ts';
import { setUp } from './launch.ts';
import type { Reply, Turn } from './mock-model.ts';

/** What the model does about a prompt: a reply for each request of the turn, then a closing line. */
export type Plan = (turn: Turn) => Reply[];

/** The note's command for an event, with nothing changed but the placeholder for the answer. */
export function report({ prompt }: Turn, event: 'started' | 'completed', answer = ''): Reply {
  const line = prompt.split('\n').find((text) => text.includes(` --event ${event}`));
  return line ? { shell: line.replace('your answer', answer) } : { text: 'There is no note.' };
}

interface Options extends AgentOptions, PaneOptions {
  /** The flags for a `jobwire hooks install` before the agent starts. */
  readonly hooks?: readonly string[];
  /** Changes the agent's HOME before that. */
  readonly prepare?: (agent: Agent) => void;
}

async function start(world: World, kind: Kind, options: Options) {
  const plans = new Map<string, Plan>();
  const script = (turn: Turn) => {
    const [, plan] = [...plans].findLast(([words]) => turn.prompt.includes(words)) ?? [];
    return plan?.(turn)[turn.toolResults.length] ?? { text: 'That is my turn over.' };
  };
  const context = { onTestFinished: (cleanup: () => unknown) => world.defer(cleanup) };
  const { model, agent } = await setUp(context, kind, script, options);
  options.prepare?.(agent);
  if (options.hooks) {
    const argv = [...world.bin, 'hooks', 'install', kind, ...options.hooks];
    const installed = await world.spawn(argv, { env: agent.env }).done;
    expect(installed.code, installed.stderr).toBe(0);
  }
  const pane = await openPane(agent, options);
  world.defer(pane.close);
  world.env.JOBWIRE_TMUX_SOCKET = pane.socket;
  await world.up();
  const target = ['--agent-session', `tmux:${kind}`];
  return {
    world,
    model,
    agent,
    pane,
    target,
    /** Scripts the model for prompts that hold these words. */
    on: (words: string, plan: Plan) => void plans.set(words, plan),
    /** Every message with these words that opened a turn. */
    heard: (words: string) => model.prompts().filter((prompt) => prompt.includes(words)),
    submit: (prompt: string, ...flags: string[]) =>
      world.submit(...target, '--prompt', prompt, ...flags),
    /** What the history says was typed for a job, such as `prompt` or `nudge`. */
    async typed(jobId: string) {
      const notes = (await world.history(jobId)).map((entry) => entry.note ?? '');
      return notes.flatMap((note) => /^(\w+): (?:sent|unknown)/.exec(note)?.[1] ?? []);
    },
  };
}

export type BridgedAgent = Awaited<ReturnType<typeof start>>;

export const APPROVAL = /1\. (Yes|Allow)/;

/** Claude Code ignores keys for a moment after a dialog opens, and shows no sign of it. */
export async function accept({ pane }: BridgedAgent) {
  await sleep(1000);
  await pane.press('Enter');
}

/** One real agent and one `jobwire up` for all tests of a `describe`, which run in order. */
export function bridgedAgent(kind: Kind, options: Options): BridgedAgent {
  const bridged = {} as BridgedAgent;
  let world: World;
  let spoiled = false;
  beforeAll(async () => {
    world = new World(await freePort());
    Object.assign(bridged, await start(world, kind, options));
  });
  beforeEach(({ onTestFailed, skip }) => {
    skip(spoiled, 'an earlier failure left the agent in an unknown state');
    onTestFailed(async () => {
      spoiled = true;
      const { title, screen } = await bridged.pane.view();
      const jobs = await world.cli('list');
      const prompts = bridged.model.prompts().map((prompt) => prompt.slice(0, 80));
      console.error(`${title}\n${screen.trimEnd()}\n${jobs.stdout}${JSON.stringify(prompts)}`);
    });
  });
  afterAll(() => world.dispose());
  return bridged;
}
