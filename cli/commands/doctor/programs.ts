import { existsSync } from 'node:fs';
import { join as shellLine } from 'shlex';
import { HOOK_AGENTS } from '../../../agents-bridge/hooks/agents.ts';
import { isAlive } from '../../../client/processes/process-table.ts';
import { readRecord } from '../../parts/running-mesh.ts';
import { SELF } from '../../self.ts';
import { installedServer } from '../mcp/install.ts';
import { launchd } from '../service/launchd.ts';
import { installedArgv } from '../service/supervisor.ts';
import { systemd } from '../service/systemd.ts';
import { type Finding, finding, findingFrom } from './finding.ts';

/** What is wrong with the Node and the jobwire that `user` starts by these words, if anything. */
export function judgePrograms(
  user: string,
  words: readonly string[],
  fix: string,
): Finding | undefined {
  const programs = words.filter((word) => word.startsWith('/'));
  const moved = programs.find((program) => !existsSync(program));
  if (moved) return finding('broken', `${user} runs ${moved}, which is no longer there.`, fix);
  // Another name for the same file counts too: an allow rule matches a note's command by its text.
  const other = programs.find((program) => !SELF.includes(program));
  return other
    ? finding('warning', `${user} runs another jobwire or Node: ${other}.`, fix)
    : undefined;
}

export function unreadable(error: unknown): Finding {
  return findingFrom('warning', error);
}

export async function checkMcp(): Promise<Finding[]> {
  const found = HOOK_AGENTS.map(async (agent) => {
    const { path, argv } = await installedServer(agent);
    if (!argv) return [];
    const at = argv.indexOf('mcp');
    const fix = shellLine(['jobwire', 'mcp', 'install', agent, ...argv.slice(at + 1)]);
    return judgePrograms(path, argv.slice(0, at), fix) ?? finding('ok', `${agent}, in ${path}`);
  });
  return (await Promise.all(found.map((one) => one.catch(unreadable)))).flat();
}

export function checkService(): Finding[] {
  const supervisors = Object.entries({ systemd: systemd(), launchd: launchd() });
  return supervisors.flatMap(([name, supervisor]) => {
    const argv = installedArgv(supervisor);
    if (!argv) return [];
    const fix = shellLine(['jobwire', 'service', 'install', '--manager', name, ...argv.slice(3)]);
    return judgePrograms(supervisor.path, argv.slice(0, 2), fix) ?? finding('ok', supervisor.path);
  });
}

/** A mesh outlives its Node, and goes on typing that path into the note of each prompt. */
export function checkRunning(): Finding[] {
  const record = readRecord();
  if (!record?.argv || !isAlive(record.pid)) return [];
  const fix = 'Stop it with "jobwire down", and start it again.';
  return [judgePrograms('The running mesh', record.argv, fix) ?? []].flat();
}
