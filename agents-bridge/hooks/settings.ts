import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { join as quote } from 'shlex';
import { JobwireError } from '../../protocol/errors.ts';
import { hookSettingsOf, type PolicyFile } from './agents.ts';
import { eventsIn, type Handler, isOurs, setAllowRule, setHandler } from './entries.ts';
import { type FileChange, SettingsFile } from './settings-file.ts';

const HOOK_TIMEOUT_MS = 10_000;
/** Hooks that keep a person waiting as they leave. Codex allows them no more than this. */
const PARTING_TIMEOUT_MS = 3000;

export interface HookTarget {
  readonly agent: string;
  /** Gives HOME and the agent's own variable for its folder. */
  readonly env: NodeJS.ProcessEnv;
  /** Use this project's settings, and not the user's. */
  readonly projectDir?: string;
}

export interface InstallOptions extends HookTarget {
  /** Such as `[node, '/path/jobwire.cjs', 'hook', 'claude']`. */
  readonly hookArgv: readonly string[];
  /** Such as `[node, '/path/jobwire.cjs', 'emit']`. Without it, an earlier rule is removed. */
  readonly emitArgv?: readonly string[];
  /** How long the agent waits for the hook that decides a permission. */
  readonly permissionTimeoutMs?: number;
}

export interface HooksChange {
  readonly path: string;
  readonly file: FileChange;
  /** The events that now have our hook or, on uninstalling, had it. */
  readonly events: readonly string[];
  readonly allowRule:
    | { readonly status: 'installed'; readonly rule: string }
    | { readonly status: 'not_needed' | 'not_possible'; readonly reason: string }
    | { readonly status: 'removed' | 'none' };
  /** Sentences for the user. */
  readonly nextSteps: readonly string[];
}

export function settingsPath({ agent, env, projectDir }: HookTarget): string {
  const { folder, homeVariable, variableIsParent, userFile, projectFile } = hookSettingsOf(agent);
  if (projectDir !== undefined) return resolve(projectDir, folder, projectFile);
  const home = env.HOME || homedir();
  const chosen = env[homeVariable]?.replace(/^~(?=\/|$)/, () => home);
  if (!chosen) return resolve(home, folder, userFile);
  return resolve(chosen, variableIsParent ? folder : '', userFile);
}

function commandOf(argv: readonly string[], subcommand: 'hook' | 'emit'): string {
  const command = quote([...argv]);
  if (isOurs(command, subcommand) && (subcommand === 'hook' || argv.at(-1) === 'emit')) {
    return command;
  }
  const problem = `"${command}" could not be recognised again to update or uninstall it.`;
  const advice = `Give the full path of jobwire (or jobwire.cjs), followed by "${subcommand}".`;
  throw new JobwireError('BAD_SETTINGS', `${problem} ${advice}`);
}

export function handlerFor(event: string, options: InstallOptions): Handler {
  const command = commandOf(options.hookArgv, 'hook');
  let timeoutMs = HOOK_TIMEOUT_MS;
  if (event === 'SessionEnd' || event === 'Interrupt') timeoutMs = PARTING_TIMEOUT_MS;
  if (event === 'PermissionRequest') {
    // A longer delay overflows a JavaScript timer, which then fires at once.
    timeoutMs = Math.min(Math.max(options.permissionTimeoutMs || 0, timeoutMs), 2_000_000_000);
  }
  const timeout = Math.ceil(timeoutMs / hookSettingsOf(options.agent).timeoutUnitMs);
  return { type: 'command', command, timeout };
}

async function applyPolicy(
  file: SettingsFile,
  { policyFile, setPolicy }: PolicyFile,
  { agent, projectDir }: HookTarget,
  emitArgv?: readonly string[],
): Promise<HooksChange['allowRule']> {
  const path = resolve(dirname(file.path), policyFile);
  if (projectDir !== undefined) {
    const reason = `${agent} ignores a project's policies. To allow emit, install without --project.`;
    return emitArgv ? { status: 'not_possible', reason } : { status: 'none' };
  }
  if (!emitArgv) return { status: (await setPolicy(path, null)) ? 'removed' : 'none' };
  const command = commandOf(emitArgv, 'emit');
  await setPolicy(path, command);
  return { status: 'installed', rule: `${command} (in ${path})` };
}

export async function applyAllowRule(
  file: SettingsFile,
  target: HookTarget,
  emitArgv?: readonly string[],
): Promise<HooksChange['allowRule']> {
  const list = hookSettingsOf(target.agent).allowList;
  if (typeof list === 'string') {
    return emitArgv ? { status: 'not_needed', reason: list } : { status: 'none' };
  }
  if ('policyFile' in list) return applyPolicy(file, list, target, emitArgv);
  if (!emitArgv) return { status: setAllowRule(file, list, null) ? 'removed' : 'none' };
  const command = commandOf(emitArgv, 'emit');
  if (/[*()\\\n]/.test(command)) {
    setAllowRule(file, list, null);
    const reason = `No rule can match just "${command}". Move jobwire to a path without * ( ) or \\.`;
    return { status: 'not_possible', reason };
  }
  const rule = list.before + command + list.after;
  setAllowRule(file, list, rule);
  return { status: 'installed', rule };
}

/** What the user must do if the file switches all hooks off. */
export function stepsToSwitchOn({ document, path }: SettingsFile): string[] {
  return [
    document.get(['disableAllHooks']) === true &&
      `Remove "disableAllHooks" from ${path}: it switches these hooks off too.`,
    document.get(['hooksConfig', 'enabled']) === false &&
      `Set "hooksConfig.enabled" to true in ${path}: hooks are switched off.`,
  ].filter((step) => step !== false);
}

/** Adds our hooks to an agent's settings, or brings them up to date. */
export async function installHooks(options: InstallOptions): Promise<HooksChange> {
  const { events, nextStep } = hookSettingsOf(options.agent);
  const file = await SettingsFile.open(settingsPath(options));
  for (const event of new Set([...events, ...eventsIn(file)])) {
    setHandler(file, event, events.includes(event) ? handlerFor(event, options) : null);
  }
  const allowRule = await applyAllowRule(file, options, options.emitArgv);
  const change = await file.save();
  const nextSteps = [...(change === 'unchanged' ? [] : [nextStep]), ...stepsToSwitchOn(file)];
  if (options.projectDir !== undefined)
    nextSteps.push(
      `Trust the project in ${options.agent}, and keep ${file.path} out of version control.`,
    );
  return { path: file.path, file: change, events, allowRule, nextSteps };
}

/** Removes our hooks and allow rule, from whatever path they were installed. */
export async function uninstallHooks(target: HookTarget): Promise<HooksChange> {
  const file = await SettingsFile.open(settingsPath(target));
  const allowRule = await applyAllowRule(file, target);
  const events = eventsIn(file).filter((event) => setHandler(file, event, null));
  return { path: file.path, file: await file.save(), events, allowRule, nextSteps: [] };
}
