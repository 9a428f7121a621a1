import type { Agent } from '../agent.ts';
import { hookHabits, hookSettings } from './hooks.ts';
import profile from './profile.json' with { type: 'json' };
import { stream } from './stream.ts';

export const gemini: Agent = {
  profile,
  hookSettings,
  hookHabits,
  stream,
  editArgs: ['--approval-mode', 'auto_edit'],
  launch: () => import('./launch.ts'),
  acpArgs: ['--acp'],
};
