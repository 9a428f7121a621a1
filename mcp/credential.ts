import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { givenLogin } from '../client/logins.ts';
import { openSession, type Session } from '../client/session.ts';
import { addressOf, homeOf, type MeshOptions, topicsOf } from '../client/settings.ts';
import { Tokens } from '../client/tokens.ts';
import { idOfToken } from '../protocol/credentials.ts';
import { errnoOf, hasCode, JobwireError } from '../protocol/errors.ts';
import type { OpenProject } from './project-tools.ts';

export interface ServerOptions extends MeshOptions {
  readonly panes?: readonly string[];
  readonly project?: OpenProject;
}

/**
 * One file for each mesh, set of panes and project, so that a limited server never finds a wider token.
 * What the project's file says is no part of the name, so an agent that edits it gains nothing (S7).
 */
function tokenPath(options: ServerOptions): string {
  const panes = [...new Set(options.panes)].sort();
  const what = JSON.stringify([
    addressOf(options).url,
    topicsOf(options).prefix,
    panes,
    ...(options.project ? [options.project.workdir] : []),
  ]);
  const name = createHash('sha256').update(what).digest('hex').slice(0, 16);
  return join(homeOf(options), 'mcp', `${name}.token`);
}

function keptToken(path: string): string | undefined {
  try {
    const token = readFileSync(path, 'utf8').trim();
    // With an empty token the client would fall back on the operator's.
    return idOfToken(token) ? token : undefined;
  } catch (error) {
    if (errnoOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

function forbidden(message: string): JobwireError {
  return new JobwireError('FORBIDDEN', message);
}

async function isOperator({ requests }: Session): Promise<boolean> {
  try {
    await new Tokens(requests).list();
    return true;
  } catch (error) {
    if (hasCode(error, 'FORBIDDEN')) return false;
    throw error;
  }
}

function lesserToken(given: string | undefined, { panes, project }: ServerOptions): string {
  if (given && project)
    throw forbidden('--project cannot widen a token that was given. Leave one of them out.');
  if (given && !panes) return given;
  throw forbidden(
    given
      ? '--pane cannot narrow a token that was given. Leave it out, and make the token with "jobwire token create --role orchestrator --pane TARGET".'
      : 'No token was found. Use the JOBWIRE_HOME that the mesh runs with, or name a token from "jobwire token create --role orchestrator" in JOBWIRE_TOKEN_FILE.',
  );
}

/** An operator's token, found or given, serves only to make an orchestrator's. */
async function chooseToken(options: ServerOptions, path: string): Promise<string> {
  const given = givenLogin(options, addressOf(options))?.password;
  const kept = keptToken(path);
  if (kept && !given) return kept;
  const session = await openSession(options);
  try {
    if (!(await isOperator(session))) return lesserToken(given, options);
    if (session.connection.isForeign)
      throw forbidden(
        'This login is an operator. Set JOBWIRE_USERNAME and JOBWIRE_TOKEN_FILE to the user "orchestrator" of the access list.',
      );
    if (kept) return kept;
    const wanted = {
      role: 'orchestrator',
      name: 'mcp',
      panes: options.panes,
      project: options.project?.grant(),
    } as const;
    const { token } = await new Tokens(session.requests).create(wanted);
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    await writeFileAtomic(path, `${token}\n`, { mode: 0o600 });
    return token;
  } finally {
    await session.connection.close();
  }
}

/** The next call then gets a token for the project as it is at that time. */
export function forgetToken(options: ServerOptions): void {
  rmSync(tokenPath(options), { force: true });
}

export async function openOrchestrator(options: ServerOptions): Promise<Session> {
  const path = tokenPath(options);
  const token = await chooseToken(options, path);
  return openSession({ ...options, token }).catch((error: unknown) => {
    // To make another unasked would undo a revocation.
    if (!hasCode(error, 'FORBIDDEN') || token !== keptToken(path)) throw error;
    throw forbidden(
      `The mesh refuses the token in ${path}: it was revoked, or the store is new. A person can delete that file to have another made.`,
    );
  });
}
