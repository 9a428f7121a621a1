import { basename } from 'node:path';

/** Matches any of the names, also with a version after it, as in `python3.12`. */
function anyOf(names: string): RegExp {
  return new RegExp(`^-?(${names.trim().split(/\s+/).join('|')})[\\d.]*$`, 'i');
}

const SHELLS = anyOf(
  'sh ash bash rbash dash zsh ksh mksh yash osh fish csh tcsh nu elvish xonsh pwsh',
);
/** These run another program on this machine and leave the keyboard to it. */
const WRAPPERS = anyOf('script su sudo doas runuser env time timeout nice caffeinate');
/** These pass the keyboard on to a program that `ps` does not show under them. */
const RELAYS = anyOf(`ssh autossh mosh mosh-client et telnet tsh socat nc docker docker-compose
  podman nerdctl kubectl oc lxc incus machinectl run0 tmux tmate screen zellij dtach abduco`);
/** Pagers, editors and monitors. To most of them each letter is a command. */
const VIEWERS =
  anyOf(`less more most man vi view vim vim.basic vim.tiny vimdiff nvim nano pico emacs
  emacsclient micro hx kak ed top htop btop watch tig lazygit k9s ranger mc fzf`);
/** These run what is typed, or never read it and so leave it to the shell that comes after them. */
const TOOLS = anyOf(`ipython bpython ptpython pdb irb pry ghci iex erl jshell psql mysql mariadb
  sqlite redis-cli mongosh gdb lldb bc busybox sleep tail ping make`);
/** Coding agents that have no profile, and any program that calls itself an agent. */
const AGENTS = anyOf('aider amp auggie cline copilot crush droid goose kimi kiro-cli pi .*agent.*');
/** Without a script these are a REPL. */
const INTERPRETERS = anyOf('node nodejs bun deno python pypy ruby perl php lua julia R');
const LAUNCHERS = anyOf('env npx bunx');
const SHELL_OPTION_WITH_VALUE = /^(--rcfile|--init-file|--init-command|--config|-[oOC])$/;
const OPTION_WITH_VALUE = /^(?:-r|--require|--import|--loader)$/;

function wordsOf(commandLine: string): string[] {
  return commandLine.trim().split(/\s+/);
}

function commandOf(commandLine: string): string {
  return basename(wordsOf(commandLine)[0] ?? '');
}

/** A shell that runs a script or a `-c` command is a program. One that does neither runs what is typed. */
export function isBareShell(commandLine: string): boolean {
  const words = wordsOf(commandLine);
  const isOption = (word: string, at: number): boolean =>
    at === 0 ||
    (/^[-+]/.test(word) && !/^-[a-zA-Z]*c/.test(word)) ||
    SHELL_OPTION_WITH_VALUE.test(words[at - 1] ?? '');
  return SHELLS.test(commandOf(commandLine)) && words.every(isOption);
}

/** A shell counts too: it may run a script, and terminal add-ons take its name, as `zsh (qterm)`. */
export function isWrapper(commandLine: string): boolean {
  const command = commandOf(commandLine);
  return SHELLS.test(command) || WRAPPERS.test(command);
}

/** The program that a command line runs: the script, if an interpreter comes first. */
export function programOf(commandLine: string): string {
  const words = wordsOf(commandLine);
  const isProgram = (word: string, index: number): boolean =>
    ![SHELLS, INTERPRETERS, LAUNCHERS].some((names) => names.test(basename(word))) &&
    !word.startsWith('-') &&
    !/^\w+=/.test(word) &&
    !OPTION_WITH_VALUE.test(words[index - 1] ?? '');
  return words.find(isProgram) ?? '';
}

export interface Program {
  /** Only the name, since arguments may hold a secret. */
  readonly name: string;
  readonly type: 'relay' | 'viewer' | 'tool' | 'agent' | 'script' | 'other';
}

/** What a command line's name says about it. */
export function identify(commandLine: string): Program {
  const command = commandOf(commandLine);
  const script = basename(programOf(commandLine));
  const name = script || command;
  if (RELAYS.test(name)) return { name, type: 'relay' };
  if (VIEWERS.test(name)) return { name, type: 'viewer' };
  if (TOOLS.test(name)) return { name, type: 'tool' };
  if (AGENTS.test(name)) return { name, type: 'agent' };
  if (script === '') return { name, type: INTERPRETERS.test(command) ? 'tool' : 'other' };
  return { name, type: script === command ? 'other' : 'script' };
}
