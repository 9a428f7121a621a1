import { writeFile } from 'node:fs/promises';
import type { LaunchRequest } from '../agents/agent.ts';
import { hookSettingsOf } from './agents.ts';
import { type Handler, ourCommands, setHandler } from './entries.ts';
import { applyAllowRule, handlerFor, settingsPath } from './settings.ts';
import { SettingsFile } from './settings-file.ts';

/** Our hook for each event that has none in the user's or the project's settings. Two would report twice. */
export async function missingHooks(
  agent: string,
  { env, workdir, self }: LaunchRequest,
): Promise<[event: string, Handler][]> {
  const paths = [settingsPath({ agent, env }), settingsPath({ agent, env, projectDir: workdir })];
  // The agent itself will say what is wrong with a file that cannot be read.
  const files = await Promise.all(
    paths.map((path) => SettingsFile.open(path).catch(() => undefined)),
  );
  const options = { agent, env, hookArgv: [...self, 'hook', agent] };
  return hookSettingsOf(agent)
    .events.filter((event) => !files.some((file) => file && ourCommands(file, event).length > 0))
    .map((event) => [event, handlerFor(event, options)]);
}

/** S2: writes settings at `path` that are `base` with our hooks and the right to `emit`. */
export async function writeLaunchSettings(
  agent: string,
  path: string,
  base: string | null,
  request: LaunchRequest,
): Promise<void> {
  await writeFile(path, base ?? '{}', { mode: 0o600 });
  const file = await SettingsFile.open(path);
  for (const [event, handler] of await missingHooks(agent, request))
    setHandler(file, event, handler);
  await applyAllowRule(file, { agent, env: request.env }, [...request.self, 'emit']);
  await file.save();
}
