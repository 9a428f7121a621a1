// What happens around the jobs: reservations by hand, pools, holds and approvals.
import { FILES_OF } from './checkers/reservations.ts';
import { startClient, unlessRefused } from './clients.ts';
import { setTimeout as sleep } from './edges/system.ts';
import type { Supervisor } from './supervisor.ts';
import { world } from './world.ts';

export const STANDING = 'standing';
const PATHS = Object.keys(FILES_OF);

/** An agent that reserves paths by hand. */
function planReserver(supervisor: Supervisor, as: string): void {
  const { random } = world;
  const rounds = Array.from({ length: random.between(1, 3) }, (_, round) => ({
    paths: [random.pick(PATHS)],
    ttlMs: random.between(500, 4000),
    takeoverStale: random.chance(0.6),
    holdMs: random.between(1, 2000),
    releases: random.chance(0.5),
    key: `${as} ${round}`,
  }));
  startClient(supervisor, as, random.between(0, 1500), async ({ reservations }) => {
    for (const { paths, holdMs, releases, key, ...terms } of rounds) {
      const granted = await unlessRefused(reservations.reserve(paths, { as, key, ...terms }));
      world.count(granted ? 'reservation granted' : 'reservation refused');
      if (granted) world.tell('granted', granted);
      await sleep(holdMs);
      if (releases) await unlessRefused(reservations.release(paths, { as, key: `${key} end` }));
    }
  });
}

/** A question of an agent's may be left to expire. One about protected files never is. */
function answerRequests(supervisor: Supervisor): void {
  const { random } = world;
  const seen = new Set<string>();
  world.checkers.push({
    written({ states }) {
      for (const request of states.flatMap(({ approvals }) => approvals)) {
        const { request_id, status, detail, created_at } = request;
        // A retry that makes the same change asks again, under the same id.
        if (status !== 'open' || seen.has(request_id + created_at)) continue;
        seen.add(request_id + created_at);
        if (detail === 'May I?' && random.chance(0.3)) continue;
        const decision = random.chance(0.8) ? 'approve' : 'deny';
        startClient(supervisor, 'approver', random.between(1, 2000), (mesh) =>
          unlessRefused(mesh[decision](request_id)),
        );
      }
    },
  });
}

export function planPeople(supervisor: Supervisor, targets: readonly string[]): void {
  const { random, features } = world;
  const soon = (name: string, script: Parameters<typeof startClient>[3]): void =>
    startClient(supervisor, name, random.between(500, 2000), script);
  answerRequests(supervisor);
  if (features.has('reservations'))
    for (const name of ['north', 'south']) planReserver(supervisor, name);
  for (const [at, session] of features.has('pool') ? targets.slice(-2).entries() : [])
    soon('colleague', ({ members }) =>
      unlessRefused(members.register(`colleague${at}`, { role: 'pool', session })),
    );
  const standing = { agent: 'one', role: 'pool', workdir: '/project', key: STANDING };
  if (features.has('standing agent'))
    soon('operator', ({ members }) => unlessRefused(members.start(STANDING, standing)));
  if (!features.has('hold')) return;
  const [target, holdMs] = [random.pick(targets), random.between(1, 4000)];
  soon('holder', async (mesh) => {
    await mesh.hold(target, { key: 'hold' });
    await sleep(holdMs);
    await mesh.resume(target, { key: 'resume' });
  });
}
