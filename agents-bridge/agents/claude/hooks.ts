import { homedir } from 'node:os';
import { join } from 'node:path';
import type { AllowList, HookHabits, HookSettings } from '../../hooks/agents.ts';

/** The other CLIs took these names from Claude Code. */
export const SHARED_EVENTS: readonly string[] =
  'UserPromptSubmit PreToolUse PostToolUse PermissionRequest Stop SessionEnd'.split(' ');
export const BASH_RULES: AllowList = {
  path: ['permissions', 'allow'],
  before: 'Bash(',
  after: ' *)',
};

export const hookSettings: HookSettings = {
  folder: '.claude',
  homeVariable: 'CLAUDE_CONFIG_DIR',
  userFile: 'settings.json',
  // The hooks hold this machine's paths, so they stay out of the file that a team shares.
  projectFile: 'settings.local.json',
  events: [...SHARED_EVENTS, 'PostToolUseFailure', 'StopFailure', 'Interrupt'],
  timeoutUnitMs: 1000,
  allowList: BASH_RULES,
  nextStep: 'Restart any Claude Code that is running.',
  mcpPath: (folder, env) => join(env.CLAUDE_CONFIG_DIR ? folder : homedir(), '.claude.json'),
  mcpFields: { type: 'stdio' },
};

export const hookHabits: HookHabits = {};
