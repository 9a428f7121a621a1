import { JobwireError } from '../../protocol/errors.ts';
import type { AgentSpec } from '../../protocol/launches.ts';
import { AGENTS, type LaunchRequest, partsOf } from '../agents/agent.ts';
import { FORMATS } from '../headless/decoders/index.ts';
import { GENERIC } from '../panes/generic.ts';

/** The agents that can be started by their name alone. */
export const STARTABLE: readonly string[] = [...partsOf('launch').keys()];

export interface AgentCommand {
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** What it prints, if it runs headless. */
  readonly format: string;
  /** Whether it can be given a conversation to resume. */
  readonly resumes: boolean;
}

export function kindOf({ name, kind }: AgentSpec): string {
  return kind ?? (AGENTS.has(name) ? name : GENERIC.kind);
}

/** Why an agent could not be started on any host, if that is so. */
export function problemWith(spec: AgentSpec): string | undefined {
  const { name, command, format } = spec;
  const kind = kindOf(spec);
  if (format !== undefined && !FORMATS.includes(format))
    return `No format is called "${format}". Use one of ${FORMATS.join(', ')}.`;
  if (command) return undefined;
  if (!AGENTS.has(kind))
    return `No agent is called "${spec.kind ?? name}". Use one of ${STARTABLE.join(', ')}, or give [agents.${name}] a command in jobwire.toml.`;
  const isOwnFormat =
    format === undefined || format === kind || (format === 'acp' && AGENTS.get(kind)?.acpArgs);
  return isOwnFormat
    ? undefined
    : `${kind} does not print "${format}" by itself. Give [agents.${name}] a command that does.`;
}

/** The command line of an agent. A command that names its format is taken as it stands. */
export async function commandOf(
  spec: AgentSpec,
  request: Omit<LaunchRequest, 'args'>,
): Promise<AgentCommand> {
  const problem = problemWith(spec);
  if (problem) throw new JobwireError('CANNOT_RUN', problem);
  const kind = kindOf(spec);
  const agent = AGENTS.get(kind);
  const { command = [kind], args = [], format } = spec;
  if (format === 'acp') {
    const own = spec.command ? [] : (agent?.acpArgs ?? []);
    return { argv: [...command, ...own, ...args], env: {}, format, resumes: true };
  }
  if (!agent?.launch || (format && spec.command))
    return { argv: [...command, ...args], env: {}, format: format ?? 'text', resumes: false };
  const prepared = await (await agent.launch()).prepare({ ...request, args });
  return {
    argv: [...command, ...prepared.args],
    env: prepared.env ?? {},
    format: kind,
    resumes: true,
  };
}
