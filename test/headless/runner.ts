// The least that a runner does: `runner WATCHDOG COMMAND...`
import { startCommand } from '../../client/processes/command.ts';

const [watchdog, ...argv] = process.argv.slice(2);
void startCommand(argv, { watchdogArgv: [process.execPath, watchdog], graceMs: 200 }).then(
  async (command) => {
    command.stdout.pipe(process.stdout);
    process.exitCode = (await command.exited).code ?? 1;
  },
);
