import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Crew } from '../launch/crew.ts';
import type { World } from '../support/world.ts';
import type { AgentOptions, Kind } from './agents.ts';
import { setUp } from './launch.ts';
import type { MockModel, Script } from './mock-model.ts';

const SETTINGS =
  '.claude/settings.json .codex/config.toml .gemini/settings.json .gemini/trustedFolders.json .qwen/settings.json'.split(
    ' ',
  );

/** A mesh whose bridge can start this CLI by its name, in a folder that the CLI has never trusted. */
export async function meshFor(
  world: World,
  kind: Kind,
  script: Script,
  options: AgentOptions & { format?: string; args?: string[]; also?: Kind[] } = {},
) {
  const context = { onTestFinished: (cleanup: () => unknown) => world.defer(cleanup) };
  const { model, agent } = await setUp(context, kind, script, { trusted: false, ...options });
  const crew = new Crew(world);
  const [program = '', ...args] = agent.argv;
  world.workdir = agent.workdir;
  // Under /tmp, Codex's sandbox would let it write anywhere.
  world.env.JOBWIRE_HOME = world.home = join(agent.home, 'state');
  Object.assign(world.env, agent.env, { PATH: `${join(program, '..')}:${agent.env.PATH}` });
  crew.define(kind, {
    args: [...args, ...(options.args ?? [])],
    ...(options.format && { format: options.format }),
  });
  // Each further CLI has a HOME and a model of its own.
  const models: MockModel[] = [];
  for (const other of options.also ?? []) {
    const own = await setUp(context, other, script, { trusted: false, ...options });
    const variables = Object.entries(own.agent.env).map(([name, value]) => `${name}=${value}`);
    crew.define(other, {
      command: ['env', ...variables, own.agent.argv[0]],
      args: own.agent.argv.slice(1),
    });
    models.push(own.model);
  }
  const settings = () =>
    SETTINGS.map((name) => {
      try {
        return readFileSync(join(agent.home, name), 'utf8');
      } catch {
        return null;
      }
    });
  await world.up();
  const mesh = await world.client();
  world.defer(async () => {
    for await (const { job_id, status, target } of mesh.list()) {
      if (status === 'completed') continue;
      const screen =
        target && (await world.tmux('capture-pane', '-p', '-t', target.slice(5)).catch(() => ''));
      console.error(
        kind,
        (await world.cli('logs', job_id, '--screens')).stdout,
        screen?.replace(/\n+/g, '\n'),
      );
    }
  });
  return { model, models, agent, crew, settings };
}
