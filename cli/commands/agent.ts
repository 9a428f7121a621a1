import type { Command } from 'commander';
import { quote } from 'shlex';
import { withMesh } from '../../client/one-off.ts';
import type { AgentInfo } from '../../protocol/team.ts';
import { WORKER } from '../../protocol/workers.ts';
import { aboveZero, type ClientFlags, clientCommand } from '../flags/common.ts';
import { printRows } from '../terminal/printing.ts';
import type { StartFlags } from './agent/standing.ts';

function whetherReady({ ready, held, job_id, evidence, pane, kind, problem }: AgentInfo): string {
  if (problem) return `no (${problem.why})`;
  if (ready) return 'yes';
  if (kind === WORKER && !job_id) return 'no (not connected)';
  return `no (${held ? 'held' : job_id ? 'has a job' : pane ? evidence : 'no pane'})`;
}

function show(agents: readonly AgentInfo[], json: boolean | undefined): void {
  const none =
    'No agent is in sight. Start one in tmux or herdr, or check --tmux-socket of "jobwire up".';
  const named = {
    NAME: ({ name }: AgentInfo) => name,
    ROLE: ({ role }: AgentInfo) => role,
    PRESENCE: ({ presence }: AgentInfo) => presence,
  };
  printRows(agents, json, none, {
    TARGET: ({ target }) => target && quote(target),
    KIND: ({ kind }) => kind,
    STATUS: ({ status }) => status,
    READY: whetherReady,
    JOB: ({ job_id }) => job_id,
    ...(agents.some(({ name }) => name) ? named : {}),
  });
}

async function list(flags: ClientFlags): Promise<void> {
  const agents = await withMesh(flags, (mesh) => mesh.agents());
  agents.sort((a, b) => `${a.target}${a.name}`.localeCompare(`${b.target}${b.name}`));
  show(agents, flags.json);
}

export function addAgent(program: Command): void {
  const agent = program.command('agent').description('the agents that the mesh knows of');
  clientCommand(agent, 'list', 'list every agent, with its target and whether it is ready').action(
    list,
  );
  clientCommand(agent, 'start <name>', 'start agents in panes, and keep them up until "agent stop"')
    .requiredOption('--agent <kind>', 'such as claude, or a table of jobwire.toml')
    .option('--count <number>', 'start NAME-1, NAME-2 and so on (default: 1)', aboveZero)
    .option(
      '--role <role>',
      'the pool that "submit --role" draws them from (default with --count: NAME)',
    )
    .option('--workdir <folder>', 'where they work (default: here)')
    .option('--bridge <name>', 'the bridge that starts them (default: the one on this host)')
    .action(async (name: string, flags: StartFlags) => {
      const { startStanding } = await import('./agent/standing.ts');
      await (await import('../parts/mesh-on-demand.ts')).ensureMesh(flags);
      show(await withMesh(flags, (mesh) => startStanding(mesh, name, flags)), flags.json);
    });
  clientCommand(agent, 'stop <name>', 'stop standing agents, even at work, and forget them').action(
    async (name: string, flags: ClientFlags) => {
      const { names } = await withMesh(flags, (mesh) => mesh.members.stop(name));
      printRows(
        names.map((one) => ({ name: one })),
        flags.json,
        '',
        { STOPPED: (row) => row.name },
      );
    },
  );
  clientCommand(agent, 'register <name>', 'name an agent, for pools, paths and signals')
    .option('--session <target>', 'its pane, which then counts as its heartbeat')
    .option('--role <role>', 'the pool that "submit --role" draws it from')
    .action(async (name: string, flags: ClientFlags & { session?: string; role?: string }) => {
      show([await withMesh(flags, (mesh) => mesh.members.register(name, flags))], flags.json);
    });
  clientCommand(agent, 'heartbeat <name>', 'show that an agent is still at work').action(
    async (name: string, flags: ClientFlags) => {
      const info = await withMesh(flags, (mesh) => mesh.members.heartbeat(name));
      if (flags.json) show([info], true);
    },
  );
  clientCommand(agent, 'unregister <name>', 'forget an agent').action(
    async (name: string, flags: ClientFlags) => {
      printRows([await withMesh(flags, (mesh) => mesh.members.unregister(name))], flags.json, '', {
        UNREGISTERED: () => name,
      });
    },
  );
}
