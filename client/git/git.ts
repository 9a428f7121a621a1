import { type ExecFileException, execFile } from 'node:child_process';
import { errnoOf } from '../../protocol/errors.ts';
import { inheritedVariables } from '../processes/environment.ts';

/** None of the user's hooks or background work is set off, and a commit is on disk when git says so. */
const SETTINGS = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'gc.auto=0',
  'maintenance.auto=false',
  'submodule.recurse=false',
  'core.fsync=committed',
  // On macOS git would otherwise leave its writes in the drive's cache.
  'core.fsyncMethod=fsync',
];

export interface GitOptions {
  readonly input?: string;
  /** Exit statuses that are an answer, and no failure. */
  readonly answers?: readonly number[];
}

export class GitError extends Error {
  /** `status` is null if git was killed, or could not be run. */
  constructor(
    message: string,
    readonly status: number | null,
  ) {
    super(message);
  }

  static of(
    args: readonly string[],
    error: Pick<ExecFileException, 'code' | 'signal' | 'message'>,
    stderr: string,
  ): GitError {
    const ending = error.signal ? `it was ended by ${error.signal}` : error.message.split('\n')[0];
    const why =
      stderr
        .trim()
        .replace(/\s*\n\s*/g, ' ')
        .slice(-600) || ending;
    const isMissing = errnoOf(error) === 'ENOENT';
    return new GitError(
      `git ${args[0]} failed: ${isMissing ? 'git is not installed, or its folder is gone' : why}`,
      typeof error.code === 'number' ? error.code : null,
    );
  }
}

/** The `git` program, in one folder. */
export class Git {
  constructor(
    readonly folder: string,
    private readonly variables: Readonly<Record<string, string>> = {},
  ) {}

  /** The same with more variables, and perhaps in another folder. */
  with(variables: Readonly<Record<string, string>>, folder: string = this.folder): Git {
    return new Git(folder, { ...this.variables, ...variables });
  }

  /** For a caller that has to talk to the process. */
  command(args: readonly string[]): {
    args: string[];
    options: { cwd: string; env: NodeJS.ProcessEnv };
  } {
    const env = {
      ...inheritedVariables(),
      LC_ALL: 'C',
      GIT_TERMINAL_PROMPT: '0',
      GIT_OPTIONAL_LOCKS: '0',
      ...this.variables,
    };
    return {
      args: [...SETTINGS.flatMap((setting) => ['-c', setting]), ...args],
      options: { cwd: this.folder, env },
    };
  }

  run(
    words: readonly string[],
    { input, answers = [] }: GitOptions = {},
  ): Promise<{ stdout: Buffer; status: number }> {
    const { args, options } = this.command(words);
    return new Promise((resolve, reject) => {
      const child = execFile(
        'git',
        args,
        { ...options, encoding: 'buffer', maxBuffer: 1024 ** 3 },
        (error, stdout, stderr) => {
          if (!error || answers.includes(error.code as number))
            resolve({ stdout, status: Number(error?.code ?? 0) });
          else reject(GitError.of(words, error, stderr.toString()));
        },
      );
      child.stdin?.on('error', () => undefined).end(input);
    });
  }

  /** What it prints, without the last newline. */
  async text(args: readonly string[], options?: GitOptions): Promise<string> {
    return (await this.run(args, options)).stdout.toString().replace(/\n$/, '');
  }

  /** What it prints under `-z`. */
  async list(args: readonly string[], options?: GitOptions): Promise<string[]> {
    return (await this.run(args, options)).stdout.toString().split('\0').slice(0, -1);
  }

  /** For a command that says no with exit status 1. */
  async holds(args: readonly string[]): Promise<boolean> {
    return (await this.run(args, { answers: [1] })).status === 0;
  }

  async commitAt(name: string): Promise<string | undefined> {
    return (
      (await this.text(
        ['rev-parse', '--quiet', '--verify', '--end-of-options', `${name}^{commit}`],
        { answers: [1] },
      )) || undefined
    );
  }

  /** In a bare name a tag would win over the branch. */
  tipOf(branch: string): Promise<string | undefined> {
    return this.commitAt(`refs/heads/${branch}`);
  }

  isAncestor(commit: string, of: string): Promise<boolean> {
    return this.holds(['merge-base', '--is-ancestor', commit, of]);
  }
}

/** As input for a command under `-z`. */
export function joinPaths(paths: readonly string[]): string {
  return paths.map((path) => `${path}\0`).join('');
}
