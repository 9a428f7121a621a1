import type { Command } from 'commander';
import { quote } from 'shlex';
import { withMesh } from '../../client/one-off.ts';
import { oneLine, printJson, printTable, tell } from '../printing.ts';
import { type ClientFlags, clientCommand } from '../program.ts';

async function list(flags: ClientFlags): Promise<void> {
  const all = await withMesh(flags, (mesh) => mesh.agents());
  const agents = all
    .filter(({ status }) => status !== 'gone')
    .sort((a, b) => a.target.localeCompare(b.target));
  if (flags.json) {
    for (const agent of agents) printJson(agent);
  } else if (agents.length === 0) {
    tell(
      'No agent is in sight. Start one in tmux or herdr, or check --tmux-socket of "jobwire up".',
    );
  } else {
    const rows = agents.map(({ target, kind, status, ready, held, evidence, job_id }) => {
      const why = held ? 'held' : job_id ? 'has a job' : evidence;
      return [quote(target), kind, status, ready ? 'yes' : `no (${why})`, job_id ?? '-'].map(
        (cell) => oneLine(cell),
      );
    });
    printTable([['TARGET', 'KIND', 'STATUS', 'READY', 'JOB'], ...rows]);
  }
}

export function addAgent(program: Command): void {
  const agent = program.command('agent').description('the agents that the mesh knows of');
  clientCommand(
    agent,
    'list',
    'list every visible agent, with its target and whether it is ready',
  ).action(list);
}
