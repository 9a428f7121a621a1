import { type Command, Option } from 'commander';
import { newProgram } from '../program.ts';
import { addUp } from './up.ts';

export function addService(program: Command): void {
  const service = program
    .command('service')
    .description('run "jobwire up" in the background, under systemd or launchd');
  const load = (): Promise<typeof import('./service/service.ts')> => import('./service/service.ts');
  const command = (usage: string, summary: string): Command =>
    service
      .command(usage)
      .description(summary)
      .addOption(
        new Option('--manager <name>', "the service manager (default: this system's)").choices([
          'systemd',
          'launchd',
        ]),
      )
      .option('--json', 'print results and failures as JSON');
  command('install [up-flags...]', 'write the service, and start it now and at each login')
    .option('--no-start', 'only write it')
    .allowUnknownOption()
    .addHelpText(
      'after',
      '\nAny other flag, and any of their JOBWIRE_ variables, is for "jobwire up".',
    )
    .action(async (words, flags) => {
      // It checks the flags of `up`, which `program` does not have when only this was asked for.
      const withUp = newProgram();
      addUp(withUp);
      await (await load()).install(withUp, words, flags);
    });
  command('status', 'say whether it is installed and running; exit 3 if it is not running').action(
    async (flags) => (await load()).status(flags),
  );
  command('uninstall', 'stop it and remove it; the jobs stay').action(async (flags) =>
    (await load()).uninstall(flags),
  );
}
