import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { networkInterfaces } from 'node:os';
import { dirname, join } from 'node:path';

export const KINDS = ['codex', 'claude', 'gemini', 'qwen'] as const;
/** OpenCode has no hooks to install, so it is only in the tests that start their agents. */
export const STARTED_KINDS = [...KINDS, 'opencode'] as const;
export type Kind = (typeof STARTED_KINDS)[number];

export interface AgentOptions {
  /** `false` leaves the workdir untrusted, so that the agent opens with its trust dialog. */
  readonly trusted?: boolean;
  /** `true` lets shell commands run unasked. Codex does so anyway, within its default sandbox. */
  readonly allowShell?: boolean;
  /** `true` signs Claude Code in with a dummy subscription token: an API key has no usage limit. */
  readonly subscription?: boolean;
  /** More variables for the agent. */
  readonly env?: Readonly<Record<string, string>>;
}

/** A fresh HOME and git workdir for one agent, and how to start it there. */
export interface Agent {
  readonly kind: Kind;
  readonly home: string;
  readonly workdir: string;
  /** The agent's whole environment. */
  readonly env: Readonly<Record<string, string>>;
  /** Starts the terminal UI. */
  readonly argv: readonly string[];
  /** Runs one prompt and prints JSON lines. */
  headlessArgv(prompt: string): string[];
  /** The ids of all that runs with this HOME. */
  processes(): number[];
  /** Ends what still runs in this HOME, and deletes it. */
  remove(): Promise<void>;
}

interface Setup {
  files: Record<string, string | object>;
  env: Record<string, string>;
  flags: string[];
  headless: string[];
}

const KEY = 'dummy-key';
const STREAM_JSON = ['--output-format', 'stream-json'];
const OPT_OUTS = {
  general: { enableAutoUpdate: false },
  privacy: { usageStatisticsEnabled: false },
};

const SETUPS: Record<Kind, (url: string, workdir: string, options: AgentOptions) => Setup> = {
  codex: (url, workdir, { trusted = true }) => ({
    files: {
      '.codex/config.toml': `model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
[model_providers.mock]
name = "mock"
base_url = "${url}/v1"
wire_api = "responses"
env_key = "MOCK_API_KEY"
${trusted ? `[projects."${workdir}"]\ntrust_level = "trusted"` : ''}
`,
    },
    env: { MOCK_API_KEY: KEY },
    flags: [],
    headless: ['exec', '--json'],
  }),
  claude: (url, workdir, { trusted = true, allowShell, subscription }) => ({
    files: {
      '.claude.json': {
        hasCompletedOnboarding: true,
        customApiKeyResponses: { approved: [KEY] },
        projects: { [workdir]: { hasTrustDialogAccepted: trusted } },
      },
      '.claude/settings.json': { permissions: { allow: allowShell ? ['Bash'] : [] } },
    },
    env: {
      ANTHROPIC_BASE_URL: url,
      [subscription ? 'CLAUDE_CODE_OAUTH_TOKEN' : 'ANTHROPIC_API_KEY']: KEY,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    },
    flags: ['--permission-mode', 'default'],
    headless: [...STREAM_JSON, '--verbose', '-p'],
  }),
  gemini: (url, workdir, { trusted = true, allowShell }) => ({
    files: {
      '.gemini/settings.json': {
        ...OPT_OUTS,
        security: { auth: { selectedType: 'gemini-api-key' } },
        model: { name: 'gemini-2.5-pro' },
      },
      '.gemini/trustedFolders.json': trusted ? { [workdir]: 'TRUST_FOLDER' } : {},
    },
    env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: KEY },
    flags: allowShell ? ['--approval-mode', 'yolo'] : [],
    headless: [...STREAM_JSON, '-p'],
  }),
  qwen: (url, _workdir, { trusted = true, allowShell }) => ({
    files: {
      '.qwen/settings.json': {
        ...OPT_OUTS,
        security: { folderTrust: { enabled: !trusted } },
        // Its bundled ripgrep is not executable, and the warning would name the install path.
        tools: { useRipgrep: false },
      },
    },
    env: { OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: KEY, OPENAI_MODEL: 'mock-model' },
    flags: ['--approval-mode', allowShell ? 'yolo' : 'default'],
    headless: [...STREAM_JSON, '-p'],
  }),
  opencode: (url, _workdir, { allowShell }) => ({
    files: {
      '.config/opencode/opencode.json': {
        autoupdate: false,
        model: 'mock/mock-model',
        provider: {
          mock: {
            npm: '@ai-sdk/openai-compatible',
            options: { baseURL: `${url}/opencode/v1`, apiKey: KEY },
            models: { 'mock-model': {} },
          },
        },
        permission: { bash: allowShell ? 'allow' : 'ask' },
      },
    },
    // With a plugin it first asks npm for a package, which without a network takes over a minute.
    env: { OPENCODE_DISABLE_MODELS_FETCH: '1', npm_config_fetch_retries: '0' },
    flags: [],
    headless: ['run', '--format', 'json'],
  }),
};

export function prepareAgent(kind: Kind, modelUrl: string, options: AgentOptions = {}): Agent {
  const tools = process.env.JOBWIRE_TEST_TOOLS;
  if (!tools || Object.keys(networkInterfaces()).join() !== 'lo') {
    throw new Error('Real agents run only without a network. Use test/real-agents/run.sh.');
  }
  // Not under /tmp, which Codex's sandbox leaves writable, unlike a real HOME.
  const home = mkdtempSync('/var/tmp/jw');
  const workdir = join(home, 'project');
  const setup = SETUPS[kind](modelUrl, workdir, options);
  for (const [name, content] of Object.entries(setup.files)) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(
      join(home, name),
      typeof content === 'string' ? content : JSON.stringify(content),
    );
  }
  const env = {
    HOME: home,
    PATH: `${tools}/node/bin:/usr/bin:/bin`,
    SHELL: '/bin/bash',
    LANG: 'C.UTF-8',
    TZ: 'UTC',
    ...setup.env,
    ...options.env,
  };
  execFileSync('git', ['init', '--quiet', '--initial-branch=main', workdir], { env });
  const argv = [join(tools, 'node_modules/.bin', kind), ...setup.flags];
  return {
    kind,
    home,
    workdir,
    env,
    argv,
    headlessArgv: (prompt) => [...argv, ...setup.headless, prompt],
    processes: () => processesOf(home),
    async remove() {
      endProcesses(home);
      await rm(home, { recursive: true, force: true, maxRetries: 10 });
    },
  };
}

/** /proc lists only the suite's own PID namespace. */
function processesOf(home: string): number[] {
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.map(Number).filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'utf8').split('\0').includes(`HOME=${home}`);
    } catch {
      return false;
    }
  });
}

/** Codex's daemon outlives its pane. */
function endProcesses(home: string): void {
  for (const pid of processesOf(home)) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch {
      // It has already ended.
    }
  }
}
