import type { Agent } from '../agent.ts';
import { hookHabits, hookSettings } from './hooks.ts';
import profile from './profile.json' with { type: 'json' };
import { stream } from './stream.ts';

export const qwen: Agent = {
  profile,
  hookSettings,
  hookHabits,
  stream,
  editArgs: ['--approval-mode', 'auto-edit'],
  launch: () => import('./launch.ts'),
  acpArgs: ['--acp'],
};
