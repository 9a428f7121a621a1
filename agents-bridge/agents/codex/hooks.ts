import { join } from 'node:path';
import type { HookHabits, HookSettings } from '../../hooks/agents.ts';
import { SHARED_EVENTS } from '../claude/hooks.ts';

export const hookSettings: HookSettings = {
  folder: '.codex',
  homeVariable: 'CODEX_HOME',
  userFile: 'hooks.json',
  projectFile: 'hooks.json',
  events: [...SHARED_EVENTS, 'Interrupt'],
  timeoutUnitMs: 1000,
  allowList:
    'Codex needs no allow rule: emit runs unasked in its workspace-write sandbox and reports ' +
    'through the spool. A rule would let it run outside the sandbox.',
  nextStep:
    'Start Codex and trust the hooks in its review dialog, or under /hooks. ' +
    'Until then the dialog holds up new panes, and codex exec skips the hooks.',
  mcpPath: (folder) => join(folder, 'config.toml'),
};

export const hookHabits: HookHabits = {};
