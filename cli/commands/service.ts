import type { Command } from 'commander';
import { choice } from '../flags/common.ts';
import { newProgram } from '../program.ts';
import { addBridge } from './bridge.ts';
import { install, status, uninstall } from './service/service.ts';
import { addUp } from './up.ts';

export function addService(program: Command): void {
  const service = program
    .command('service')
    .description(
      'run "jobwire up", or a bridge alone, in the background, under systemd or launchd',
    );
  const command = (usage: string, summary: string): Command =>
    service
      .command(usage)
      .description(summary)
      .addOption(choice('--manager <name>', "(default: this system's)", ['systemd', 'launchd']))
      .option('--json', 'print results and failures as JSON');
  command('install [flags...]', 'write the service, and start it now and at each login')
    .option('--no-start', 'only write it')
    .allowUnknownOption()
    .addHelpText(
      'after',
      '\nAny other flag, and any of their JOBWIRE_ variables, is for "jobwire up".\n"service install bridge" installs a bridge alone, with the flags of "jobwire bridge".',
    )
    // `program` has no `up` when only this command was asked for.
    .action((words: string[], flags) =>
      words[0] === 'bridge'
        ? install(addBridge(newProgram()), words.slice(1), flags)
        : install(addUp(newProgram()), words, flags),
    );
  command('status', 'say whether it is installed and running; exit 3 if it is not running').action(
    status,
  );
  command('uninstall', 'stop it and remove it; the jobs stay').action(uninstall);
}
