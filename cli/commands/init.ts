import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { AGENTS } from '../../agents-bridge/agents/agent.ts';
import { STARTABLE } from '../../agents-bridge/launch/command.ts';
import { isInstalled } from '../../agents-bridge/launch/trial.ts';
import { likelyCommands, projectText } from '../../plans/init.ts';
import { repositoryOf } from '../../plans/project.ts';
import { PROJECT_FILE } from '../../protocol/chores.ts';
import { badUsage, errnoOf, JobwireError, whyUnwritten } from '../../protocol/errors.ts';
import { printResult } from '../terminal/printing.ts';

function run({ json }: { json?: boolean }): void {
  const root = repositoryOf(process.cwd());
  if (!root)
    throw badUsage(
      'This folder is in no git repository. Change to your project, or run "git init" first.',
    );
  const path = join(root, PROJECT_FILE);
  const agents = STARTABLE.filter((name) => isInstalled(name));
  const commands = likelyCommands(root);
  try {
    writeFileSync(
      path,
      projectText(
        commands,
        new Map(agents.map((name) => [name, AGENTS.get(name)?.editArgs ?? []])),
      ),
      { flag: 'wx' },
    );
  } catch (error) {
    if (errnoOf(error) === 'EEXIST')
      throw new JobwireError(
        'CONFLICT',
        `${path} exists already, and is left as it is. Edit it, or move it away first.`,
      );
    throw new JobwireError('CANNOT_RUN', `Cannot write ${path}: ${whyUnwritten(error)}.`);
  }
  const lines = [
    `Wrote ${path}. Read it: its commands will run.`,
    `  agents  ${agents.join(', ') || `none found. Install one of ${STARTABLE.join(', ')}, and name it as start`}`,
    `  setup   ${commands.setup ?? 'none'}`,
    `  check   ${commands.check ?? 'none found. Name one, or work lands untested'}`,
    '',
    'Next, list the work in tasks.md, a line for each task, such as "- [ ] Add a --verbose flag". Then run:',
    '  jobwire plan tasks.md --dry-run',
    '  jobwire plan tasks.md',
  ];
  printResult({ path, agents, ...commands }, json, lines.join('\n'));
}

export function addInit(program: Command): void {
  program
    .command('init')
    .description('write a jobwire.toml for this repository')
    .option('--json', 'print what it found as JSON')
    .action(run);
}
