import { Argument, type Command } from 'commander';
import { print } from '../terminal/printing.ts';
import { placesOf } from './completion/places.ts';
import { SCRIPTS } from './completion/scripts.ts';

export function addCompletion(program: Command): void {
  program
    .command('completion')
    .description('print a script that completes commands and flags in your shell')
    .addArgument(new Argument('<shell>').choices(['bash', 'zsh', 'fish']))
    .addHelpText(
      'after',
      `
  bash, in ~/.bashrc:                eval "$(jobwire completion bash)"
  zsh, in ~/.zshrc after compinit:   eval "$(jobwire completion zsh)"
  fish, in config.fish:              jobwire completion fish | source`,
    )
    .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell](placesOf(program))));
}
