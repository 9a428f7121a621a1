import { dirname, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { hookSettingsOf } from '../../../agents-bridge/hooks/agents.ts';
import { settingsPath } from '../../../agents-bridge/hooks/settings.ts';
import {
  type FileChange,
  invalidSettings,
  SettingsFile,
} from '../../../agents-bridge/hooks/settings-file.ts';
import { addressOf, homeOf, type MeshOptions, topicsOf } from '../../../client/settings.ts';
import { SELF } from '../../self.ts';
import { type Entry, isTable, type Revise, SERVER_NAME } from './entry.ts';
import { reviseToml } from './toml-settings.ts';

const FILE_VARIABLES = [
  'JOBWIRE_TOKEN_FILE',
  'JOBWIRE_CA_FILE',
  'JOBWIRE_CERT_FILE',
  'JOBWIRE_KEY_FILE',
];

export interface Installation {
  readonly path: string;
  readonly file: FileChange;
}

function pathOf(agent: string): string {
  const { env } = process;
  const ofHooks = settingsPath({ agent, env });
  return hookSettingsOf(agent).mcpPath?.(dirname(ofHooks), env) ?? ofHooks;
}

/** Codex hands a server few of its own variables, so the mesh is spelled out. None is a secret. */
function variablesOf(options: MeshOptions): Record<string, string> {
  const { env } = process;
  const files = FILE_VARIABLES.flatMap((name) => (env[name] ? [[name, resolve(env[name])]] : []));
  return {
    JOBWIRE_HOME: homeOf(options),
    JOBWIRE_URL: addressOf(options).url,
    JOBWIRE_PREFIX: topicsOf(options).prefix,
    ...(env.JOBWIRE_USERNAME && { JOBWIRE_USERNAME: env.JOBWIRE_USERNAME }),
    ...Object.fromEntries(files),
  };
}

async function reviseJson(path: string, revise: Revise): Promise<FileChange> {
  const file = await SettingsFile.open(path);
  const { document } = file;
  const place = ['mcpServers', SERVER_NAME];
  const servers = document.get(['mcpServers']);
  if (!isTable(document.get([])) || (servers !== undefined && !isTable(servers)))
    throw invalidSettings(path, 'it and its "mcpServers" must be objects');
  const old = document.get(place);
  const entry = revise(old);
  if (isDeepStrictEqual(entry, old)) return 'unchanged';
  if (entry) {
    // Makes the objects above it, and notes those that were there and empty.
    if (old === undefined) file.append(place, null);
    document.replace(place, JSON.stringify(entry));
  } else {
    document.remove(place);
    file.prune(['mcpServers']);
  }
  return file.save();
}

const reviserOf = (path: string): typeof reviseJson =>
  path.endsWith('.toml') ? reviseToml : reviseJson;

function isOurs(entry: unknown): entry is Entry {
  if (!isTable(entry) || !Array.isArray(entry.args)) return false;
  return entry.args.includes('mcp') && /jobwire/.test([entry.command, ...entry.args].join(' '));
}

async function change(
  agent: string,
  revise: (old: Entry | undefined) => Entry | undefined,
): Promise<Installation> {
  const path = pathOf(agent);
  const file = await reviserOf(path)(path, (old) => {
    if (old === undefined || isOurs(old)) return revise(old);
    throw invalidSettings(path, `its server "${SERVER_NAME}" is another program`);
  });
  return { path, file };
}

/** Adds the server to the user's settings. What the user has added to its entry stays. */
export function install(
  agent: string,
  options: MeshOptions,
  panes: readonly string[],
  project: string | undefined,
): Promise<Installation> {
  const [command, bin] = SELF;
  const args = [
    bin,
    'mcp',
    ...panes.flatMap((pane) => ['--pane', pane]),
    ...(project ? ['--project', project] : []),
  ];
  return change(agent, (old) => ({
    ...hookSettingsOf(agent).mcpFields,
    ...old,
    command,
    args,
    env: { ...(isTable(old?.env) && old.env), ...variablesOf(options) },
  }));
}

/** The command of our entry, if there is one. Nothing is written. */
export async function installedServer(agent: string): Promise<{ path: string; argv?: string[] }> {
  const path = pathOf(agent);
  let argv: string[] | undefined;
  await reviserOf(path)(path, (old) => {
    if (isOurs(old)) argv = [old.command, old.args].flat().map(String);
    return old as Entry | undefined;
  });
  return { path, argv };
}

export function uninstall(agent: string): Promise<Installation> {
  return change(agent, () => undefined);
}
