import { Command } from 'commander';
import { clientCommand } from '../flags/common.ts';
import { addMultiplexerFlags, addStoreFlags, roleCommand } from '../flags/parts.ts';

export function addDoctor(program: Command): void {
  const summary = 'check the mesh, store, tmux, herdr, hooks and profiles, and name each fix';
  const command = clientCommand(program, 'doctor', summary);
  const ofUp = addMultiplexerFlags(addStoreFlags(roleCommand(new Command(), 'up', '')));
  for (const option of ofUp.options) {
    if (/^(redis|tmux|herdr)/.test(option.name())) command.addOption(option);
  }
  command
    .addHelpText('after', '\nExit status: 1 if anything is broken, else 0.')
    .action(async (flags) => (await import('./doctor/doctor.ts')).runDoctor(flags));
}
