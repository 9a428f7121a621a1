import { Mesh } from '../../client/mesh.ts';
import { openSession, type Session } from '../../client/session.ts';
import type { Supervisor } from './supervisor.ts';
import { world } from './world.ts';

const REFUSALS = /^(CONFLICT|RESERVATION_|RELEASE_|UNKNOWN_TARGET)/;

/** A refusal is an answer. Anything else ends the client, which then starts over with its keys. */
export function unlessRefused<Result>(request: Promise<Result>): Promise<Result | undefined> {
  return request.catch((error) => {
    if (/^UNKNOWN_(JOB|REQUEST)/.test(error.code)) {
      if (world.deleted.size === 0) world.violate('nothing-lost', error.message);
    } else if (error.code === 'BAD_USAGE') world.violate('no-exception', error.message);
    else if (!REFUSALS.test(error.code)) throw error;
    world.trace?.(`is refused: ${error.message}`);
    return undefined;
  });
}

export function startClient(
  supervisor: Supervisor,
  name: string,
  delayMs: number,
  script: (mesh: Mesh, session: Session) => Promise<unknown>,
): void {
  const main = async (): Promise<void> => {
    const session = await openSession({});
    await script(new Mesh(session), session);
  };
  supervisor.start({ kind: 'client', name, host: world.workHost, main }, delayMs);
}
