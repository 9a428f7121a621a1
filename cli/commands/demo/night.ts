import { type ChildProcess, execFile, type StdioOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { isInstalled } from '../../../agents-bridge/launch/trial.ts';
import { PROJECT_FILE } from '../../../protocol/chores.ts';
import { JobwireError } from '../../../protocol/errors.ts';
import { readRecord } from '../../parts/running-mesh.ts';
import { SELF } from '../../self.ts';
import { print } from '../../terminal/printing.ts';
import { STOP_SIGNALS } from '../../terminal/streams.ts';

const IDENTITY = '[user]\nname = jobwire demo\nemail = demo@example.org\n';

const SETTINGS = `[defaults]
start = "sample"
check = "! grep -rs TODO pages"
land = "night"
idle-timeout = "5s"

[agents.sample]
command = ${JSON.stringify([...SELF, 'sample-agent'])}
`;

const TASKS = `- [ ] Write pages/welcome.md
  id: welcome
- [ ] Write pages/install.md
  id: install
  Leave a TODO in it at first.
- [ ] Write pages/usage.md
  id: usage
  after: welcome
  Crash halfway at first.
- [ ] Write pages/faq.md
  id: faq
  Take 12 seconds, and say nothing meanwhile.
`;

const execute = promisify(execFile);

/** Nothing of the user's own mesh, git or tmux is seen or touched. */
function isolate(folder: string): void {
  for (const name of Object.keys(process.env))
    if (/^(JOBWIRE_|GIT_|TMUX|HERDR_|MQTT_)/.test(name)) delete process.env[name];
  const own = {
    HOME: folder,
    XDG_CONFIG_HOME: folder,
    GIT_CONFIG_NOSYSTEM: '1',
    TMUX_TMPDIR: folder,
    JOBWIRE_HOME: join(folder, 'home'),
  };
  Object.assign(process.env, own);
  writeFileSync(join(folder, '.gitconfig'), IDENTITY);
}

async function makeRepository(cwd: string): Promise<void> {
  mkdirSync(cwd);
  writeFileSync(join(cwd, PROJECT_FILE), SETTINGS);
  writeFileSync(join(cwd, 'tasks.md'), TASKS);
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Begin']])
    await execute('git', args, { cwd });
}

async function play(
  start: (stdio: StdioOptions, ...args: string[]) => ChildProcess,
  socket: string,
): Promise<void> {
  const up = start(
    'pipe',
    'up',
    '--port=0',
    '--http-port=0',
    '--log-level=error',
    `--tmux-socket=${socket}`,
  );
  const ended = once(up, 'close');
  try {
    await Promise.race([up.stdout && once(up.stdout, 'data'), ended]);
    const url = readRecord()?.url;
    if (!url) throw new JobwireError('INTERNAL', `The mesh did not start: ${up.stderr?.read()}`);
    print(
      `Four tasks go to stand-in agents. Each is given up on after 5s of silence, and a page with a TODO fails the check.\n\n${TASKS}\n$ jobwire plan tasks.md --final`,
    );
    const [status] = await once(
      start('inherit', 'plan', 'tasks.md', '--final', `--url=${url}`),
      'exit',
    );
    process.exitCode = status ?? 1;
  } finally {
    up.kill();
    await ended;
  }
}

export async function runDemo(): Promise<void> {
  const missing = ['git', 'tmux'].filter((program) => !isInstalled(program));
  if (missing.length > 0)
    throw new JobwireError(
      'CANNOT_RUN',
      `The demo needs ${missing.join(' and ')}. Install that, and run it again.`,
    );
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'jobwire-demo-')));
  const [cwd, socket] = [join(folder, 'project'), join(folder, 'tmux')];
  const children: ChildProcess[] = [];
  const start = (stdio: StdioOptions, ...args: string[]): ChildProcess => {
    const child = spawn(SELF[0], [SELF[1], ...args], { cwd, stdio });
    children.push(child);
    return child;
  };
  // The folder and the agents must go even when the demo is cut short.
  for (const signal of STOP_SIGNALS) process.on(signal, () => children.at(-1)?.kill('SIGKILL'));
  try {
    isolate(folder);
    await makeRepository(cwd);
    await play(start, socket);
  } finally {
    await execute('tmux', ['-S', socket, 'kill-server']).catch(() => undefined);
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}
