import { join, split } from 'shlex';
import { orUndefined } from '../../protocol/errors.ts';
import { fieldsOf, listOf, textOf } from '../headless/decoders/fields.ts';
import type { AllowList } from './agents.ts';
import { invalidSettings, type SettingsFile } from './settings-file.ts';

export interface Handler {
  readonly type: 'command';
  readonly command: string;
  readonly timeout: number;
}

/**
 * Whether installing wrote `command`, here or from another path: one plainly quoted command with
 * the full path of a jobwire before `subcommand`. What people write around jobwire stays theirs.
 */
export function isOurs(command: string, subcommand: 'hook' | 'emit'): boolean {
  const words = orUndefined(() => split(command)) ?? [];
  const program = words[words.indexOf(subcommand) - 1] ?? '';
  return /^\/(.*\/)?jobwire(\.[cm]?[jt]s)?$/s.test(program) && join(words) === command;
}

/** Refuses to add a list where the file has something else. */
function requireListAt(file: SettingsFile, path: readonly string[]): void {
  for (let depth = 0; depth <= path.length; depth++) {
    const value = file.document.get(path.slice(0, depth));
    if (value === undefined) return;
    const wantsList = depth === path.length;
    if (typeof value === 'object' && value !== null && Array.isArray(value) === wantsList) continue;
    const name = depth === 0 ? 'the top level' : `"${path.slice(0, depth).join('.')}"`;
    throw invalidSettings(file.path, `${name} should be ${wantsList ? 'a list' : 'an object'}`);
  }
}

/** Leaves `wanted`, or nothing, as our one handler for an event. Says whether ours was there. */
export function setHandler(file: SettingsFile, event: string, wanted: Handler | null): boolean {
  const { document } = file;
  const path = ['hooks', event];
  const ours = listOf(document.get(path)).flatMap((group, groupAt) =>
    listOf(group.hooks).flatMap((handler, at) =>
      isOurs(textOf(handler.command), 'hook') ? [{ groupAt, at, handler }] : [],
    ),
  );
  // Updated where it stands, so that the order of hooks is kept.
  const kept = wanted && ours[0];
  for (const { groupAt, at } of ours.slice(kept ? 1 : 0).reverse()) {
    const handlers = [...path, groupAt, 'hooks'];
    const isAlone = listOf(document.get(handlers)).length === 1;
    document.remove(isAlone ? [...path, groupAt] : [...handlers, at]);
    file.prune(path);
  }
  if (kept) {
    const at = [...path, kept.groupAt, 'hooks', kept.at];
    document.replace([...at, 'command'], JSON.stringify(wanted.command));
    document.replace([...at, 'timeout'], JSON.stringify(wanted.timeout));
  } else if (wanted) {
    requireListAt(file, path);
    file.append(path, { hooks: [wanted] });
  }
  return ours.length > 0;
}

/** Leaves `wanted`, or nothing, as our one rule in an allow list. Says whether ours was there. */
export function setAllowRule(file: SettingsFile, list: AllowList, wanted: string | null): boolean {
  const { path, before, after } = list;
  const rules = file.document.get(path);
  const ours = (Array.isArray(rules) ? rules : []).map(textOf).flatMap((rule, at) => {
    const command = rule.slice(before.length, -after.length);
    const isWholeEmit = rule === before + command + after && command.endsWith(' emit');
    return isWholeEmit && isOurs(command, 'emit') ? [at] : [];
  });
  for (const at of ours.slice(wanted ? 1 : 0).reverse()) {
    file.document.remove([...path, at]);
    file.prune(path);
  }
  if (wanted && ours[0] !== undefined) {
    file.document.replace([...path, ours[0]], JSON.stringify(wanted));
  } else if (wanted) {
    requireListAt(file, path);
    file.append(path, wanted);
  }
  return ours.length > 0;
}

/** The events that the file has hooks for, anyone's. */
export function eventsIn(file: SettingsFile): string[] {
  return Object.keys(fieldsOf(file.document.get(['hooks'])));
}

export function ourCommands({ document }: SettingsFile, event: string): string[] {
  return listOf(document.get(['hooks', event]))
    .flatMap((group) => listOf(group.hooks).map((handler) => textOf(handler.command)))
    .filter((command) => isOurs(command, 'hook'));
}
