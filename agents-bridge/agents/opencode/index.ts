import type { Agent } from '../agent.ts';
import profile from './profile.json' with { type: 'json' };
import { stream } from './stream.ts';

export const opencode: Agent = {
  profile,
  hookHabits: {},
  stream,
  launch: () => import('./launch.ts'),
  acpArgs: ['acp'],
};
