import type { Agent } from '../agent.ts';
import profile from './profile.json' with { type: 'json' };

export const grok: Agent = { profile };
