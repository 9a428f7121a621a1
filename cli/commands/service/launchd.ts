import { homedir } from 'node:os';
import { join } from 'node:path';
import { quote } from 'shlex';
import { homeOf } from '../../../client/settings.ts';
import type { Launch } from './launch.ts';
import { MARK, type Supervisor } from './supervisor.ts';

const LABEL = 'local.jobwire';

function spell(word: string): string {
  return `<string>${word.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`)}</string>`;
}

function argvIn(text: string): string[] {
  return [...text.matchAll(/^ +<string>(.*)<\/string>$/gm)].map(([, word = '']) =>
    word.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code)),
  );
}

// "SuccessfulExit" starts it again after a crash, and leaves it down after a clean stop.
function render({ argv, env }: Launch, log: string): string {
  const variables = Object.entries(env).map(([name, value]) => `<key>${name}</key>${spell(value)}`);
  return `<?xml version="1.0" encoding="UTF-8"?>
<!-- ${MARK} -->
<plist version="1.0">
<dict>
  <key>Label</key>${spell(LABEL)}
  <key>ProgramArguments</key>
  <array>
    ${argv.map(spell).join('\n    ')}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    ${variables.join('\n    ')}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>StandardOutPath</key>${spell(log)}
  <key>StandardErrorPath</key>${spell(log)}
</dict>
</plist>
`;
}

export function launchd(): Supervisor {
  const path = join(homedir(), 'Library', 'LaunchAgents', `${LABEL}.plist`);
  const log = join(homeOf({}), 'service.log');
  const domain = `gui/${process.getuid?.()}`;
  return {
    path,
    logs: `tail ${quote(log)}`,
    advice: null,
    argvIn,
    render: (launch) => render(launch, log),
    probe: ['launchctl', 'print', `${domain}/${LABEL}`],
    runningSign: /^\s*state = running/m,
    stop: ['launchctl', 'bootout', `${domain}/${LABEL}`],
    start: [['launchctl', 'bootstrap', domain, path]],
  };
}
