import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { snapshotResult } from '../../../agents-bridge/panes/herdr/records.ts';
import { herdrSocketPath } from '../../../agents-bridge/panes/herdr/socket-path.ts';
import { call } from '../../../agents-bridge/panes/herdr/wire.ts';
import { loadProfiles } from '../../../agents-bridge/panes/profiles/index.ts';
import { TmuxServer } from '../../../agents-bridge/panes/tmux/server.ts';
import { homeOf } from '../../../client/settings.ts';
import { errnoOf } from '../../../protocol/errors.ts';
import { counted } from '../../../views/layout.ts';
import type { MultiplexerFlags } from '../../flags/parts.ts';
import { type Finding, finding } from './finding.ts';

const ANSWER_MS = 3000;

/** Null if the program is not installed. */
function outputOf(program: string, ...args: string[]): Promise<string | null> {
  return promisify(execFile)(program, args, { timeout: ANSWER_MS }).then(
    ({ stdout }) => stdout.trim(),
    (error) => (errnoOf(error) === 'ENOENT' ? null : ''),
  );
}

async function checkServer(version: string, socket: string | undefined): Promise<Finding> {
  const listing = await new TmuxServer(socket).list();
  const place = socket ?? 'its default socket';
  if ('rows' in listing)
    return finding('ok', `${version} has ${counted(listing.rows.length, 'pane')} at ${place}.`);
  if ('down' in listing) return finding('unused', `${version} has no server at ${place}.`);
  const fix = 'Check --tmux-socket, and that the server is yours and of the same version.';
  return finding('broken', `${version} cannot read ${place}: ${listing.failed}`, fix);
}

export async function checkTmux({ tmuxSocket = [] }: MultiplexerFlags): Promise<Finding[]> {
  const version = await outputOf('tmux', '-V');
  if (version === null)
    return [finding('unused', 'tmux is not on the PATH.', 'For tmux panes, install 3.2 or later.')];
  const [, major, minor] = /(\d+)\.(\d+)/.exec(version) ?? [];
  if (Number(major) * 100 + Number(minor) < 302)
    return [finding('broken', `${version} is too old.`, 'Install tmux 3.2 or later.')];
  if ((await outputOf('ps', '-p', String(process.pid))) === null)
    return [finding('broken', 'The bridge needs ps to read tmux panes.', 'Install procps.')];
  const sockets = tmuxSocket.length > 0 ? tmuxSocket : [undefined];
  return Promise.all(sockets.map((socket) => checkServer(version || 'tmux', socket)));
}

export async function checkHerdr(flags: MultiplexerFlags): Promise<Finding[]> {
  const path = flags.herdrSocket || herdrSocketPath(flags.herdrSession || undefined, process.env);
  const request = { method: 'session.snapshot', params: {}, result: snapshotResult };
  const answer = await call(path, request, ANSWER_MS);
  if (answer.kind === 'down') return [finding('unused', `${answer.why}.`)];
  if (answer.kind !== 'ok') {
    const fix = 'Restart herdr (0.8 or 0.9), or correct --herdr-socket.';
    return [finding('broken', `${answer.why}.`, fix)];
  }
  const { version, records } = answer.value;
  return [finding('ok', `herdr ${version} has ${counted(records.length, 'pane')} at ${path}.`)];
}

export function checkProfiles(): Finding[] {
  const { kinds, problems } = loadProfiles(join(homeOf({}), 'profiles'));
  if (problems.length === 0) return [finding('ok', kinds.join(', '))];
  return problems.map((problem) => finding('broken', problem, 'Correct it. No restart is needed.'));
}
