import { join, quote } from 'shlex';

/** These describe the pane, so they come from the multiplexer and not from the bridge. */
const OF_THE_TERMINAL =
  'TERM TERM_PROGRAM TERM_PROGRAM_VERSION TMUX TMUX_PANE HERDR_ENV HERDR_PANE_ID HERDR_TAB_ID HERDR_WORKSPACE_ID'.split(
    ' ',
  );
const OF_THE_SHELL = ['PWD', 'OLDPWD', 'SHLVL', '_', 'LINES', 'COLUMNS'];

export interface Program {
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly workdir: string;
  readonly inPane: boolean;
}

/**
 * The script with which every launch begins. It is a file, so that no variable or argument is in
 * the command line of a multiplexer. Of several copies that run, only one gets to make `pid`.
 */
export function scriptFor(
  program: Program,
  paths: { pid: string; status: string },
  mark: string,
): string {
  const { argv, env, workdir, inPane } = program;
  const ofTerminal = inPane ? OF_THE_TERMINAL.map((name) => `\${${name}+"${name}=$${name}"}`) : [];
  const isPassedOn = (name: string): boolean =>
    /^[A-Za-z_]\w*$/.test(name) && !OF_THE_SHELL.includes(name) && !OF_THE_TERMINAL.includes(name);
  const variables = Object.entries(env).filter(([name]) => isPassedOn(name));
  return [
    `[ "$1" = clean ] || exec /usr/bin/env -i ${ofTerminal.join(' ')} ${mark}=1 /bin/sh "$0" clean`,
    `(set -C; echo $$ $PPID > ${quote(paths.pid)}) 2>/dev/null || exit`,
    'rm -f "$0"',
    // Under `command`, a name that the shell keeps for itself does not end the script.
    ...variables.map(([name, value]) => `command export ${name}=${quote(value)} 2>/dev/null`),
    `cd ${quote(workdir)} && (exec ${join([...argv])})`,
    `echo $? > ${quote(paths.status)}`,
    // The pane stays until the bridge has read its last screen.
    inPane ? 'PATH=/usr/bin:/bin exec sleep 600' : '',
    '',
  ].join('\n');
}
