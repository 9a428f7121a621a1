import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { split } from 'shlex';
import { textOf } from '../../../agents-bridge/headless/decoders/fields.ts';
import { HOOK_AGENTS, hookSettingsOf } from '../../../agents-bridge/hooks/agents.ts';
import { isOurs, ourCommands } from '../../../agents-bridge/hooks/entries.ts';
import {
  type HookTarget,
  settingsPath,
  stepsToSwitchOn,
} from '../../../agents-bridge/hooks/settings.ts';
import { SettingsFile } from '../../../agents-bridge/hooks/settings-file.ts';
import { formatDuration } from '../../../protocol/durations.ts';
import { type Finding, finding } from './finding.ts';
import { judgePrograms, unreadable } from './programs.ts';

function allowsEmit({ path, document }: SettingsFile, { agent }: HookTarget): boolean {
  const list = hookSettingsOf(agent).allowList;
  if (typeof list === 'string') return false;
  if ('policyFile' in list) return existsSync(resolve(dirname(path), list.policyFile));
  const rules = [document.get(list.path)].flat().map(textOf);
  return rules.some((rule) => isOurs(rule.slice(list.before.length, -list.after.length), 'emit'));
}

/** Installing again drops whatever it is not asked for, so the fix repeats the choices made. */
function reinstall(file: SettingsFile, target: HookTarget, words: readonly string[]): string {
  const approvalsMs = Number(words[words.indexOf('hook') + 2]);
  const flags = [
    target.projectDir && '--project',
    allowsEmit(file, target) && '--allow-emit',
    approvalsMs > 0 && `--approvals ${formatDuration(approvalsMs)}`,
  ];
  return ['jobwire hooks install', target.agent, ...flags].filter(Boolean).join(' ');
}

function judge(file: SettingsFile, target: HookTarget): Finding | undefined {
  const { path } = file;
  const perEvent = hookSettingsOf(target.agent).events.map((event) => ourCommands(file, event));
  const commands = perEvent.flat().map((command) => split(command));
  if (!commands[0]) return undefined;
  const fix = reinstall(file, target, commands[0]);
  const programs = commands.flatMap((words) => words.slice(0, words.indexOf('hook')));
  const stale = judgePrograms(path, programs, fix);
  if (stale) return stale;
  const [switchOn] = stepsToSwitchOn(file);
  if (switchOn) return finding('warning', `${path} switches all hooks off.`, switchOn);
  if (perEvent.some((ours) => ours.length === 0))
    return finding('warning', `${path} lacks some of the hooks.`, fix);
  return finding('ok', `${target.agent}, in ${path}`);
}

/** The user's settings of each agent, and those of the project in this folder. */
export async function checkHooks(): Promise<Finding[]> {
  const { env } = process;
  const targets = new Map(
    HOOK_AGENTS.flatMap((agent): HookTarget[] => [
      { agent, env, projectDir: '.' },
      { agent, env },
    ]).map((target) => [settingsPath(target), target]),
  );
  const found: Finding[] = [];
  for (const [path, target] of targets) {
    const verdict = await SettingsFile.open(path).then((file) => judge(file, target), unreadable);
    if (verdict) found.push(verdict);
  }
  const add = 'To have agents report by themselves: jobwire hooks install AGENT --allow-emit';
  return found.length > 0 ? found : [finding('unused', 'No agent has the hooks.', add)];
}
