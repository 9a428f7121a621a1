import { homedir } from 'node:os';
import { join } from 'node:path';
import { split } from 'shlex';
import type { Launch } from './launch.ts';
import { type Argv, MARK, type Supervisor } from './supervisor.ts';

const UNIT = 'jobwire.service';

function spell(word: string): string {
  return `"${word.replace(/["\\]/g, '\\$&').replaceAll('%', '%%')}"`;
}

// The ":" keeps systemd from reading "$" as a variable. "process" leaves it to the mesh to stop its
// bridge, and lets started agents outlive both (S1). Exit status 64 is a bad flag, which no restart cures.
function render({ argv, env }: Launch): string {
  const variables = Object.entries(env).map(
    ([name, value]) => `Environment=${spell(`${name}=${value}`)}`,
  );
  return `# ${MARK}
[Unit]
Description=jobwire
StartLimitIntervalSec=0

[Service]
ExecStart=:${argv.map(spell).join(' ')}
${variables.join('\n')}
Restart=on-failure
RestartSec=5
RestartPreventExitStatus=64
KillMode=process

[Install]
WantedBy=default.target
`;
}

export function systemd(): Supervisor {
  const config = process.env.XDG_CONFIG_HOME || join(homedir(), '.config');
  const control = (...words: string[]): Argv => ['systemctl', '--user', ...words];
  return {
    path: join(config, 'systemd', 'user', UNIT),
    logs: 'journalctl --user -u jobwire',
    advice: 'To keep it running after you log out, run "loginctl enable-linger".',
    render,
    argvIn: (text) => split(/^ExecStart=:(.*)/m.exec(text)?.[1]?.replaceAll('%%', '%') ?? ''),
    probe: control('is-active', UNIT),
    runningSign: /^active/,
    stop: control('disable', '--now', UNIT),
    start: [control('daemon-reload'), control('enable', '--now', UNIT)],
  };
}
