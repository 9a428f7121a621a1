import type { SubmitOptions } from '../../client/submit.ts';
import { FILES_OF } from './checkers/reservations.ts';
import type { Feature } from './tally.ts';
import { world } from './world.ts';

export type Kind = 'pane' | 'handed' | 'pool' | 'run' | 'start' | 'headless';
export type Options = Omit<SubmitOptions, 'prompt'>;

function uses(feature: Feature, share: number): boolean {
  return world.features.has(feature) && world.random.chance(share);
}

/** Who does a job: any of the ways that the seed has. */
export function drawKind(): Kind {
  const { features, random } = world;
  const hasPool = features.has('pool') || features.has('worker') || features.has('standing agent');
  const own = (['run', 'start', 'headless'] as const).filter((kind) => features.has(kind));
  const more: Kind[] = [...own, ...(hasPool ? ['pool' as const] : [])];
  if (features.has('land')) more.push('start', 'headless', 'headless');
  if (more.length > 0 && random.chance(0.75)) return random.pick(more);
  return random.chance(0.8) ? 'pane' : 'handed';
}

function whoOf(kind: Kind, targets: readonly string[]): Options {
  const { random } = world;
  const restarts = random.chance(0.3) ? 1 : undefined;
  if (kind === 'pane')
    return { agentSession: random.pick(targets), nudge: random.chance(0.1), restarts };
  if (kind === 'pool') return { role: 'pool', restarts };
  if (kind === 'handed') return { workdir: random.chance(0.6) ? undefined : null };
  if (kind === 'run') return {};
  const start = random.chance(0.3) ? ['one', 'other'] : ['one'];
  const bridge = uses('second bridge', 0.3) ? 'far' : undefined;
  return { start, bridge, restarts, headless: kind === 'headless', limitWaitMs: 1500 };
}

export function drawOptions(task: string, kind: Kind, targets: readonly string[]): Options {
  const { random } = world;
  const isOurs = kind === 'run' || kind === 'start' || kind === 'headless';
  const lands = isOurs && uses('land', 0.8);
  const isChecked = uses('check', 0.6) || (lands && random.chance(0.6));
  const isLoop = !lands && kind !== 'handed' && kind !== 'run' && uses('loop', 0.5);
  return {
    ...whoOf(kind, targets),
    ...(lands && (random.chance(0.85) ? { land: 'main' } : { worktree: true })),
    ...(lands && random.chance(0.3) && { protect: ['a.ts'] }),
    ...(isChecked && { check: `test ${task}`, fixes: random.pick([0, 1, 2]) }),
    ...(isLoop && { type: 'loop', reviewerSession: random.pick(targets), maxRounds: 2 }),
    ...(uses('reservations', 0.6) && { reserve: [random.pick(Object.keys(FILES_OF))] }),
    timeoutMs: random.chance(0.15) ? 2500 : undefined,
  };
}
