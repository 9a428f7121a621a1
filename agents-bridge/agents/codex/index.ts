import type { Agent } from '../agent.ts';
import { hookHabits, hookSettings } from './hooks.ts';
import profile from './profile.json' with { type: 'json' };
import { stream } from './stream.ts';

export const codex: Agent = {
  profile,
  hookSettings,
  hookHabits,
  stream,
  editArgs: ['--sandbox', 'workspace-write'],
  launch: () => import('./launch.ts'),
};
