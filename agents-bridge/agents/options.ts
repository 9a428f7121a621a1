/** The value of an option in a command line, whether it is written `--name value` or `--name=value`. */
export function optionValue(args: readonly string[], names: readonly string[]): string | undefined {
  const values = args.flatMap((arg, at) => {
    if (names.includes(arg)) return args[at + 1] ?? [];
    return names.some((name) => arg.startsWith(`${name}=`)) ? arg.slice(arg.indexOf('=') + 1) : [];
  });
  return values.at(-1);
}
