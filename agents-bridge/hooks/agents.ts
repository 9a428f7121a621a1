export const HOOK_AGENTS = ['claude', 'codex', 'gemini', 'qwen'] as const;
export type HookAgent = (typeof HOOK_AGENTS)[number];

/** Where an agent lists the shell commands that run without asking, and how it spells a prefix. */
export interface AllowList {
  readonly path: readonly string[];
  readonly before: string;
  readonly after: string;
}

/** A file of our own for the rule, under the user's folder. */
export interface PolicyFile {
  readonly policyFile: string;
}

/** What installing hooks needs to know of one agent. */
export interface AgentSettings {
  /** The folder's name under a home or a project. */
  readonly folder: string;
  readonly homeVariable: string;
  /** The variable stands in for HOME, and not for the folder itself. */
  readonly variableIsParent?: true;
  readonly userFile: string;
  readonly projectFile: string;
  readonly events: readonly string[];
  readonly timeoutUnitMs: number;
  /** Or the reason why it gets no rule. */
  readonly allowList: AllowList | PolicyFile | string;
  /** What the user has to do before changed hooks run. */
  readonly nextStep: string;
}

const SHARED_EVENTS = [
  'UserPromptSubmit',
  'PreToolUse',
  'PostToolUse',
  'PermissionRequest',
  'Stop',
  'SessionEnd',
];
const BASH_RULES: AllowList = { path: ['permissions', 'allow'], before: 'Bash(', after: ' *)' };

export const AGENT_SETTINGS: Readonly<Record<HookAgent, AgentSettings>> = {
  claude: {
    folder: '.claude',
    homeVariable: 'CLAUDE_CONFIG_DIR',
    userFile: 'settings.json',
    // The hooks hold this machine's paths, so they stay out of the file that a team shares.
    projectFile: 'settings.local.json',
    events: [...SHARED_EVENTS, 'PostToolUseFailure', 'StopFailure', 'Interrupt'],
    timeoutUnitMs: 1000,
    allowList: BASH_RULES,
    nextStep: 'Restart any Claude Code that is running.',
  },
  codex: {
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
  },
  gemini: {
    folder: '.gemini',
    homeVariable: 'GEMINI_CLI_HOME',
    variableIsParent: true,
    userFile: 'settings.json',
    projectFile: 'settings.json',
    events: ['BeforeAgent', 'BeforeTool', 'AfterTool', 'Notification', 'AfterAgent', 'SessionEnd'],
    timeoutUnitMs: 1,
    // One command in `tools.allowed` makes it deny every other, without asking.
    allowList: { policyFile: 'policies/jobwire.toml' },
    nextStep: 'Restart any Gemini CLI that is running.',
  },
  qwen: {
    folder: '.qwen',
    homeVariable: 'QWEN_HOME',
    userFile: 'settings.json',
    projectFile: 'settings.json',
    events: [...SHARED_EVENTS, 'PostToolUseFailure', 'StopFailure'],
    // Old releases always read milliseconds, and new ones do from 1000 up.
    timeoutUnitMs: 1,
    allowList: BASH_RULES,
    nextStep: 'Restart any Qwen Code that is running.',
  },
};
