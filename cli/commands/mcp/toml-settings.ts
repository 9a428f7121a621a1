import { lstat } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { parse, stringify, TomlError } from 'smol-toml';
import {
  type FileChange,
  invalidSettings,
  readText,
  saveText,
} from '../../../agents-bridge/hooks/settings-file.ts';
import { messageOf } from '../../../protocol/errors.ts';
import { type Entry, isTable, type Revise, SERVER_NAME } from './entry.ts';

const OUR_HEADER = new RegExp(
  `^\\s*\\[\\s*["']?mcp_servers["']?\\s*\\.\\s*["']?${SERVER_NAME}["']?\\s*[.\\]]`,
);

/** Our entry, and all else. */
function contentOf(text: string): { entry: unknown; rest: unknown } {
  const parsed = parse(text.replace(/^\uFEFF/, ''), { integersAsBigInt: 'asNeeded' });
  const { mcp_servers: servers = {}, ...others } = structuredClone(parsed);
  if (!isTable(servers)) throw new Error('mcp_servers is not a table');
  const { [SERVER_NAME]: entry, ...otherServers } = servers as Entry;
  return { entry, rest: [others, otherServers] };
}

/** Takes out our tables, each with the blank line before it. Comments stay. */
function withoutOurs(text: string): string {
  const kept: string[] = [];
  let inside = false;
  for (const line of text.split(/(?<=\n)/)) {
    if (/^\s*\[/.test(line)) {
      inside = OUR_HEADER.test(line);
      if (inside && /^\r?\n$/.test(kept.at(-1) ?? '')) kept.pop();
    }
    if (!inside || /^\s*(#|$)/.test(line)) kept.push(line);
  }
  return kept.join('');
}

function withEntry(text: string, entry: Entry | undefined): string {
  if (!entry) return text;
  const gap = text === '' ? '' : text.endsWith('\n') ? '\n' : '\n\n';
  const added = `${gap}${stringify({ mcp_servers: { [SERVER_NAME]: entry } }).trimEnd()}\n`;
  return text + added.replaceAll('\n', /\r?\n/.exec(text)?.[0] ?? '\n');
}

/** TOML libraries drop comments, so lines are edited, and the parser then vouches for the result. */
export async function reviseToml(path: string, revise: Revise): Promise<FileChange> {
  const original = await readText(path);
  const checked = (text: string, problem: string): ReturnType<typeof contentOf> => {
    try {
      return contentOf(text);
    } catch (error) {
      const line = error instanceof TomlError && text === original ? `line ${error.line}: ` : '';
      throw invalidSettings(path, `${problem} (${line}${messageOf(error).split('\n')[0]})`);
    }
  };
  const before = checked(original ?? '', 'it cannot be read as TOML');
  const entry = revise(before.entry);
  if (isDeepStrictEqual(entry, before.entry)) return 'unchanged';
  const text = withEntry(withoutOurs(original ?? ''), entry);
  const layout = 'its servers are not each in a table [mcp_servers.NAME]';
  if (!isDeepStrictEqual(checked(text, layout), { entry, rest: before.rest }))
    throw invalidSettings(path, layout);
  const isLeftOver = text === '' && !(await lstat(path)).isSymbolicLink();
  return saveText(path, original, isLeftOver ? null : text);
}
