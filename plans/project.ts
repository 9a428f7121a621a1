import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { homeOf } from '../client/settings.ts';
import { readTextFile } from '../client/text-file.ts';
import { NAME_PATTERN, NAME_RULE } from '../protocol/basics.ts';
import { PROJECT_FILE } from '../protocol/chores.ts';
import { badUsage, orUndefined } from '../protocol/errors.ts';
import type { AgentSpec } from '../protocol/launches.ts';
import { TomlFile } from './toml-file.ts';

const MAX_FILE_BYTES = 32 * 1024;

const name = z.string('must be a name in quotes').regex(NAME_PATTERN, `must be ${NAME_RULE}`);
const words = z.array(
  z.string('must be text in quotes'),
  'must be a list of words, such as ["python3", "agent.py"]',
);

function table<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const unknown = `is no setting. There are: ${Object.keys(shape).join(', ')}`;
  return z.strictObject(shape, {
    error: ({ code }) => (code === 'unrecognized_keys' ? unknown : 'must be a table'),
  });
}

const agentTable = table({
  command: words.min(1, 'must name a program').optional(),
  args: words.optional(),
  kind: name.optional(),
  format: name.optional(),
});
const projectSchema = table({
  agents: z.record(name, agentTable, 'must hold tables, such as [agents.claude]').default({}),
});

/** Why an agent cannot be started, if that is so. Only the bridge's code knows the agents. */
export type AgentCheck = (spec: AgentSpec) => string | undefined;

/** The root of the repository that `folder` is in, if it is in one. */
export function repositoryOf(folder: string): string | undefined {
  // A job's worktree has its agent's copy of the file, which no person has approved.
  const record =
    folder.startsWith(join(homeOf({}), 'worktrees', '/')) &&
    orUndefined(() => readFileSync(join(folder, '.git'), 'utf8'));
  if (record) return resolve(record.slice('gitdir: '.length).trimEnd(), '../../..');
  if (existsSync(join(folder, '.git'))) return folder;
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
}

/** What `jobwire.toml` says. A project needs no such file. */
export class Project {
  private constructor(
    private readonly agents: ReadonlyMap<string, AgentSpec>,
    private readonly check: AgentCheck,
  ) {}

  /** From the root of the repository that `folder` is in, or outside one from `folder` itself. */
  static async read(folder: string, check: AgentCheck): Promise<Project> {
    const root = repositoryOf(resolve(folder)) ?? resolve(folder);
    const path = join(root, PROJECT_FILE);
    const file = new TomlFile(
      path,
      existsSync(path) ? await readTextFile(path, '', MAX_FILE_BYTES) : '',
    );
    const agents = new Map<string, AgentSpec>();
    for (const [name, given] of Object.entries(file.read(projectSchema).agents)) {
      // A program's path is meant from the file, wherever the agent then works.
      const command = given.command?.map((word, at) =>
        at === 0 && word.includes('/') ? resolve(root, word) : word,
      );
      const problem = check({ name, ...given });
      const setting =
        given.format !== undefined && !check({ name, ...given, format: undefined })
          ? ['format']
          : [];
      if (problem) throw file.faultAt(['agents', name, ...setting], problem);
      agents.set(name, { name, ...given, command });
    }
    return new Project(agents, check);
  }

  agent(name: string): AgentSpec {
    const spec = this.agents.get(name) ?? { name };
    const problem = this.check(spec);
    const own =
      this.agents.size > 0 ? ` That file has: ${[...this.agents.keys()].join(', ')}.` : '';
    if (problem) throw badUsage(problem + own);
    return spec;
  }
}
