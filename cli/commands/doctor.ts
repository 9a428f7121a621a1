import type { Command } from 'commander';
import { clientCommand } from '../program.ts';
import { addMultiplexerFlags, addStoreFlags } from '../roles/flags.ts';

export function addDoctor(program: Command): void {
  const summary = 'check the mesh, store, tmux, herdr, hooks and profiles, and name each fix';
  const command = addMultiplexerFlags(addStoreFlags(clientCommand(program, 'doctor', summary)));
  for (const option of command.options) {
    if (/^(redis|tmux|herdr)/.test(option.name()))
      option.env(`JOBWIRE_${option.name().replaceAll('-', '_').toUpperCase()}`);
  }
  command
    .addHelpText('after', '\nExit status: 1 if anything is broken, else 0.')
    .action(async (flags) => (await import('../doctor/doctor.ts')).runDoctor(flags));
}
