import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson } from '../protocol/basics.ts';
import { orUndefined } from '../protocol/errors.ts';

export interface Commands {
  readonly setup?: string;
  readonly check?: string;
}

/** By the lock file that each package manager keeps. */
const NODE_SETUPS = {
  'pnpm-lock.yaml': ['pnpm', 'pnpm install --frozen-lockfile'],
  'yarn.lock': ['yarn', 'yarn install --frozen-lockfile'],
  'bun.lock': ['bun run', 'bun install --frozen-lockfile'],
  'package-lock.json': ['npm', 'npm ci'],
  'package.json': ['npm', 'npm install --no-package-lock'],
} as const;

const OTHERS: Record<string, Commands> = {
  'Cargo.toml': { check: 'cargo test' },
  'go.mod': { check: 'go test ./...' },
  'uv.lock': { setup: 'uv sync', check: 'uv run pytest' },
  'poetry.lock': { setup: 'poetry install', check: 'poetry run pytest' },
  'pyproject.toml': { check: 'python3 -m pytest' },
  'pytest.ini': { check: 'python3 -m pytest' },
  gradlew: { check: './gradlew test' },
  'pom.xml': { check: 'mvn -B test' },
  'mix.exs': { setup: 'mix deps.get', check: 'mix test' },
  Gemfile: { setup: 'bundle install', check: 'bundle exec rake' },
};

/** The commands that a project of this kind most likely has. */
export function likelyCommands(root: string): Commands {
  const has = ([file]: [string, unknown]): boolean => existsSync(join(root, file));
  const read = (file: string): string =>
    orUndefined(() => readFileSync(join(root, file), 'utf8').trim()) ?? '';
  const [runner, setup] = Object.entries(NODE_SETUPS).find(has)?.[1] ?? [];
  const test = parseJson<{ scripts?: { test?: unknown } }>(read('package.json'))?.scripts?.test;
  if (typeof test === 'string' && !test.includes('no test specified'))
    return { setup, check: `${runner} test` };
  const target = /^(test|check) *:/m.exec(read('Makefile'))?.[1];
  return Object.entries(OTHERS).find(has)?.[1] ?? { setup, check: target && `make ${target}` };
}

function setting(name: string, value: unknown, example: unknown, comment: string): string {
  return `# ${comment}\n${value === undefined ? '# ' : ''}${name} = ${JSON.stringify(value ?? example).replaceAll('","', '", "')}\n`;
}

/** `agents` are those that are installed, each with the arguments that let it edit files unasked. */
export function projectText(
  { setup, check }: Commands,
  agents: ReadonlyMap<string, readonly string[]>,
): string {
  const tables = [...agents]
    .filter(([, args]) => args.length > 0)
    .map(
      ([name, args]) =>
        `\n[agents.${name}]\n${setting('args', args, [], 'It may edit files in its worktree unasked. Anything else waits for you.')}`,
    );
  return [
    '# For "jobwire plan" and "jobwire submit --start". A flag wins over what is set here.\n[defaults]\n',
    setting(
      'start',
      agents.size > 0 ? [...agents.keys()] : undefined,
      ['claude'],
      'The first does the work. The others take over at a usage limit.',
    ),
    setting('setup', setup, 'npm ci', 'Runs in each new worktree.'),
    setting('check', check, 'make test', 'A task is done only when this passes.'),
    setting(
      'land',
      'night',
      '',
      'Finished work goes on this branch, which is made if it is missing.',
    ),
    setting('protect', undefined, ['test'], 'Work that changes these waits for your approval.'),
    setting('parallel', 4, 0, 'How many agents work at a time.'),
    ...tables,
  ].join('');
}
