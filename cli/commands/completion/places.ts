import type { Command } from 'commander';

export interface Word {
  readonly word: string;
  readonly help: string;
}

/** What may follow one command, such as `jobwire agent`. */
export interface Place {
  readonly path: string;
  /** Its subcommands, and the choices of its arguments. */
  readonly words: readonly Word[];
  /** `values` is null for a switch, and empty where any value will do. */
  readonly flags: readonly (Word & { readonly values: readonly string[] | null })[];
}

export function placesOf(command: Command, path: string = command.name()): Place[] {
  const help = command.createHelp();
  const children = help.visibleCommands(command).filter((child) => child.name() !== 'help');
  const choices = command.registeredArguments.flatMap(({ argChoices }) => argChoices ?? []);
  const words = [
    ...children.map((child) => ({ word: child.name(), help: child.description() })),
    ...choices.map((word) => ({ word, help: '' })),
  ];
  const flags = help.visibleOptions(command).flatMap((option) => {
    const values = option.required ? (option.argChoices ?? []) : null;
    return option.long ? { word: option.long, help: option.description, values } : [];
  });
  const below = children.flatMap((child) => placesOf(child, `${path} ${child.name()}`));
  return [{ path, words, flags }, ...below];
}
