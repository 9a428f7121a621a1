import { expect } from 'vitest';
import { startHerdrDouble } from '../herdr/double.ts';
import { until } from '../support/processes.ts';
import { ScriptedAgent } from '../support/scripted-agent.ts';
import type { World } from '../support/world.ts';

// A broker sees no difference between the multiplexers, so Mosquitto is tried with tmux alone.
export const HERDRS = process.env.JOBWIRE_TEST_BROKER ? [] : ['herdr 0.8.2', 'herdr 0.9'];
export const BOTH = ['tmux', ...HERDRS.slice(1)];

export async function herdrIn(world: World, backend: string) {
  const herdr = await startHerdrDouble({
    version: backend.split(' ')[1] as any,
    socketPath: world.env.HERDR_SOCKET_PATH,
  });
  world.defer(async () => {
    await herdr.dispose();
    expect(herdr.violations).toEqual([]);
  });
  return herdr;
}

/** A mesh, and a scripted agent that looks like Codex in a pane of this multiplexer. */
export async function meshWithAgent(
  world: World,
  backend: string,
  kind = 'codex',
  set: Partial<ScriptedAgent> = {},
) {
  const herdr = backend === 'tmux' ? undefined : await herdrIn(world, backend);
  const agent = herdr ? new ScriptedAgent('codex') : await world.tmuxAgent('work', 'codex');
  agent.set(set);
  const pane = herdr?.addPane({ name: 'work', kind, cwd: world.workdir, terminal: agent });
  const target = herdr ? 'herdr:work' : 'tmux:work';
  const up = await world.up();
  const submit = (...args: string[]) =>
    world.submit('--agent-session', target, '--agent', kind, ...args);
  return {
    up,
    agent,
    herdr: herdr as NonNullable<typeof herdr>,
    pane: pane as NonNullable<typeof pane>,
    target,
    submit,
    /** Submits, and waits until the job is running. */
    async run(...args: string[]) {
      const id = await submit(...args);
      await world.reaches(id, { status: 'running' });
      await until(() => agent.messages.at(-1)?.includes(id));
      return id;
    },
    crash: () => (pane ? pane.crash() : (agent as any).exit()),
  };
}
