import type { Agent } from '../agent.ts';
import { hookHabits, hookSettings } from './hooks.ts';
import profile from './profile.json' with { type: 'json' };
import { stream } from './stream.ts';

export const claude: Agent = {
  profile,
  hookSettings,
  hookHabits,
  stream,
  editArgs: ['--permission-mode', 'acceptEdits'],
  launch: () => import('./launch.ts'),
};
