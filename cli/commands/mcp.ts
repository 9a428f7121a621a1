import { resolve } from 'node:path';
import { Argument, type Command, InvalidArgumentError } from 'commander';
import { HOOK_AGENTS } from '../../agents-bridge/hooks/agents.ts';
import { urlOf } from '../../client/settings.ts';
import type { ServerOptions } from '../../mcp/credential.ts';
import { targetSchema } from '../../protocol/targets.ts';
import { type ClientFlags, clientCommand, repeated } from '../flags/common.ts';
import { printResult, tell } from '../terminal/printing.ts';
import { type Installation, install, uninstall } from './mcp/install.ts';

interface Flags extends ClientFlags {
  readonly pane?: string[];
  readonly project?: string;
}

function pane(target: string, earlier?: string[]): string[] {
  const { error } = targetSchema.safeParse(target);
  if (error) throw new InvalidArgumentError(`It ${error.issues[0]?.message}.`);
  return repeated(target, earlier);
}

const PANE_FLAG = ['--pane <target>', 'let it use only this pane (repeatable)', pane] as const;

const PROJECT_FLAG = [
  '--project <folder>',
  "let it start the agents of that folder's jobwire.toml",
] as const;

async function serverOptions(flags: Flags, panes: string[] | undefined): Promise<ServerOptions> {
  if (flags.project === undefined) return { ...flags, panes, project: undefined };
  const [{ DelegatedProject }, { readProject }] = await Promise.all([
    import('../../plans/delegated.ts'),
    import('../flags/project.ts'),
  ]);
  return { ...flags, panes, project: new DelegatedProject(await readProject(flags.project)) };
}

/** The token is made now, so that it is for the file as the person has seen it. */
async function openProject(options: ServerOptions): Promise<void> {
  const { forgetToken, openOrchestrator } = await import('../../mcp/credential.ts');
  await (await import('../parts/mesh-on-demand.ts')).ensureMesh(options);
  forgetToken(options);
  await (await openOrchestrator(options)).connection.close();
}

function show(change: Installation, { json }: Flags): void {
  printResult(change, json, `${change.path}: ${change.file}`);
}

async function run(agent: string, own: Flags, command: Command): Promise<void> {
  const flags = command.optsWithGlobals<Flags>();
  const panes = [...(command.parent?.opts<Flags>().pane ?? []), ...(own.pane ?? [])];
  const options = await serverOptions(flags, panes.length > 0 ? panes : undefined);
  if (options.project) await openProject(options);
  const change = await install(agent, flags, panes, flags.project && resolve(flags.project));
  show(change, flags);
  if (panes.length === 0)
    tell('It may type into every pane. To limit that, run this again with --pane.');
  if (change.file !== 'unchanged') tell(`Restart any ${agent} that is running.`);
  if (process.env.JOBWIRE_TOKEN || new URL(urlOf(flags)).password)
    tell(
      'Your token was not written there. Put it in a file, set JOBWIRE_TOKEN_FILE, and run this again.',
    );
}

export function addMcp(program: Command): void {
  const mcp = clientCommand(program, 'mcp', 'serve MCP on stdio, for agents that delegate')
    .option(...PANE_FLAG)
    .option(...PROJECT_FLAG)
    .action(async (flags: Flags) => {
      await (await import('../../mcp/server.ts')).serve(await serverOptions(flags, flags.pane));
    });
  const agentArgument = (): Argument => new Argument('<agent>').choices(HOOK_AGENTS);
  clientCommand(mcp, 'install', "add this server to an agent's settings, or bring it up to date")
    .addArgument(agentArgument())
    .option(...PANE_FLAG)
    .option(...PROJECT_FLAG)
    .action(run);
  mcp
    .command('uninstall')
    .description("remove it from an agent's settings")
    .addArgument(agentArgument())
    .option('--json', 'print what changed as JSON')
    .action(async (agent: string, flags: Flags) => {
      show(await uninstall(agent), flags);
    });
}
