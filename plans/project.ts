import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { gitFolderOf } from '../client/git/git-folder.ts';
import { homeOf } from '../client/settings.ts';
import { readTextFile } from '../client/text-file.ts';
import { NAME_PATTERN, NAME_RULE } from '../protocol/basics.ts';
import { PROJECT_FILE } from '../protocol/chores.ts';
import { badUsage, orUndefined } from '../protocol/errors.ts';
import type { AgentSpec } from '../protocol/launches.ts';
import { type Defaults, defaultsSchema, type Given, withDefaults } from './defaults.ts';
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
  defaults: defaultsSchema.default({}),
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
  if (gitFolderOf(folder)) return folder;
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
}

/** What `jobwire.toml` says. A project needs no such file. */
export class Project {
  private constructor(
    readonly root: string,
    readonly defaults: Defaults,
    private readonly agents: ReadonlyMap<string, AgentSpec>,
    private readonly check: AgentCheck,
  ) {}

  /** From the root of the repository that `folder` is in, or outside one from `folder` itself. */
  static async read(folder: string, check: AgentCheck): Promise<Project> {
    const root = repositoryOf(resolve(folder)) ?? resolve(folder);
    const path = join(root, PROJECT_FILE);
    const file = new TomlFile(
      path,
      existsSync(path) ? await readTextFile(path, '', MAX_FILE_BYTES, 'Shorten it.') : '',
    );
    const tables = file.read(projectSchema);
    const agents = new Map<string, AgentSpec>();
    for (const [name, given] of Object.entries(tables.agents)) {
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
    const { workdir, validate, start = [] } = tables.defaults;
    const [problem] = start.flatMap((name) => check(agents.get(name) ?? { name }) ?? []);
    if (problem) throw file.faultAt(['defaults', 'start'], problem);
    const paths = {
      ...(workdir && { workdir: resolve(root, workdir) }),
      ...(validate && { validate: resolve(root, validate) }),
    };
    return new Project(root, { ...tables.defaults, ...paths }, agents, check);
  }

  /** The agents that it has a table for, or starts by default. */
  get agentNames(): string[] {
    return [...new Set([...(this.defaults.start ?? []), ...this.agents.keys()])];
  }

  /** The options of a job that starts its agent: those given, over the defaults, with each name made an agent. */
  jobOptions<Options extends Defaults>(
    given: Given<Options>,
  ): Omit<Options, 'start'> & { start: AgentSpec[] } {
    const names = given.start ?? this.defaults.start;
    if (!names?.length)
      throw badUsage(
        `Name an agent with --start, or as start under [defaults] in ${PROJECT_FILE}. "jobwire init" writes that file.`,
      );
    const start = names.map((name) => this.agent(name));
    const headless = start.some(({ format }) => format) || given.headless;
    return { ...withDefaults<Options>(this.defaults, { ...given, headless }), start };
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
