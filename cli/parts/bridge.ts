import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { type Logger, pino } from 'pino';
import { Bridge } from '../../agents-bridge/bridge.ts';
import type { Duty, DutyParts } from '../../agents-bridge/duty.ts';
import { Launcher, type LauncherOptions } from '../../agents-bridge/launch/launcher.ts';
import { createHerdr } from '../../agents-bridge/panes/herdr/index.ts';
import { herdrSocketPath } from '../../agents-bridge/panes/herdr/socket-path.ts';
import { inspect } from '../../agents-bridge/panes/inspection.ts';
import type { Multiplexer } from '../../agents-bridge/panes/multiplexer.ts';
import { Panes } from '../../agents-bridge/panes/panes.ts';
import { followProfiles } from '../../agents-bridge/panes/profiles/follow.ts';
import type { Readers } from '../../agents-bridge/panes/reading.ts';
import { createTmux } from '../../agents-bridge/panes/tmux/index.ts';
import { SoleDuties } from '../../agents-bridge/sole-duties.ts';
import { givenLogin } from '../../client/logins.ts';
import { addressOf, homeOf, isLocal, type MeshOptions, topicsOf } from '../../client/settings.ts';
import type { Inspection } from '../../protocol/bridge.ts';
import { wordsOf } from '../../protocol/causes.ts';
import { errorOf } from '../../protocol/errors.ts';
import { takeLock } from '../../store/sqlite-file.ts';
import { Chores } from '../../worktrees/chores.ts';
import type { BridgeFlags, MultiplexerFlags } from '../flags/parts.ts';
import { SELF, WATCHDOG } from '../self.ts';
import { print } from '../terminal/printing.ts';
import { Lifetime } from './lifetime.ts';

/** Long enough to tell a still screen. */
const INSPECT_MS = 1100;

function multiplexersOf(flags: MultiplexerFlags, log: Logger): Multiplexer[] {
  const socketPath = flags.herdrSocket ?? herdrSocketPath(flags.herdrSession, process.env);
  return [createTmux({ sockets: flags.tmuxSocket ?? [], log }), createHerdr({ socketPath, log })];
}

function profilesOf(log: Logger): () => Readers {
  return followProfiles(join(homeOf({}), 'profiles'), log);
}

/** S7: a mesh on another port of this host may be a tunnel's end, and then the bridge is given its login. */
function isOwnMesh(mesh: MeshOptions): boolean {
  const address = addressOf(mesh);
  return isLocal(address) && !givenLogin(mesh, address);
}

function dutiesOf(
  flags: BridgeFlags,
  parts: Pick<LauncherOptions, 'multiplexers' | 'readers'>,
  starts: boolean,
  lent: DutyParts,
  log: Logger,
): SoleDuties {
  const own = `${flags.name}/${topicsOf(flags).prefix}`.replaceAll('/', '+');
  const forbidden = starts ? undefined : wordsOf({ kind: 'may_not_start', bridge: flags.name });
  const shared = { forbidden, watchdogArgv: WATCHDOG };
  const launcher = {
    readers: parts.readers,
    multiplexers: parts.multiplexers
      .filter(({ scheme }) => scheme === (flags.startIn ?? scheme))
      .reverse(),
    folder: join(homeOf({}), 'launches', own),
    maxAgents: flags.maxAgents,
    self: SELF,
    runnerArgv: [...SELF, 'runner'],
  };
  const make = (): Duty[] => [
    new Launcher({ ...shared, ...launcher }, lent),
    new Chores({
      ...shared,
      folder: join(homeOf({}), 'worktrees', own),
      requests: lent.requests,
      wake: lent.wake,
    }),
  ];
  const locks = join(homeOf({}), 'locks');
  mkdirSync(locks, { recursive: true, mode: 0o700 });
  return new SoleDuties({ lock: () => takeLock(join(locks, `${own}.lock`)), make, log });
}

export function runBridge(
  flags: BridgeFlags & { broker?: string; allowStart?: boolean },
): Promise<void> {
  return Lifetime.run(flags, 'bridge', async (life) => {
    // One burst of orders would leave V8 with 32 MB for new objects, which a bridge has no use for.
    setFlagsFromString('--semi-space-growth-factor=1');
    const { log } = life;
    const { name, prefix, broker } = flags;
    const parts = { multiplexers: multiplexersOf(flags, log), readers: profilesOf(log) };
    const mesh = { url: broker, prefix };
    const starts = flags.allowStart || isOwnMesh(mesh);
    const duties = (lent: DutyParts): SoleDuties => dutiesOf(flags, parts, starts, lent, log);
    const starting = Bridge.start({ name, mesh, ...parts, argv: SELF, starts, duties, log });
    // A mesh that dies just now would leave it waiting for ever, deaf to being told to stop.
    if (!(await life.reaches(starting))) process.exit();
    life.supervise(await starting);
    print(`jobwire bridge ${name} ready`);
  });
}

/** Looks at a pane as a bridge would, without a mesh. */
export async function inspectHere(
  target: string,
  flags: MultiplexerFlags & { agent?: string },
): Promise<Inspection> {
  const log = pino({ level: 'silent' });
  const readers = profilesOf(log)();
  const panes = new Panes(multiplexersOf(flags, log));
  try {
    await panes.look(new Map(), readers);
    await sleep(INSPECT_MS);
    await panes.look(new Map(), readers);
    const answer = inspect(panes.resolve(target), flags.agent, readers);
    if ('error' in answer) throw errorOf(answer.error);
    return answer.result;
  } finally {
    await panes.close();
  }
}
