import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test as base, type Crew } from '../launch/crew.ts';
import { until } from '../support/processes.ts';
import type { World } from '../support/world.ts';

/** A user's repository in the world's workdir. Its check fails while a file under `src/` says "bad". */
export class Project {
  readonly world: World;
  readonly crew: Crew;
  /** It notes each commit that passes. */
  readonly check: string;

  constructor(crew: Crew) {
    this.crew = crew;
    this.world = crew.world;
    writeFileSync(
      join(this.world.env.HOME ?? '', '.gitconfig'),
      '[user]\nname = A User\nemail = user@example.org\n',
    );
    this.check = `! grep -r bad src && git rev-parse HEAD >> ~/passed`;
    this.git('init', '--quiet', '--initial-branch=main');
    this.write({ 'src/a': 'one\n', 'tests/t': 'strict\n', '.gitignore': '.env\nbuild/\n' });
    this.commit('Begin');
    this.write({ '.git/info/exclude': '/jobwire.toml\n' });
  }

  git(...args: string[]) {
    return execFileSync('git', args, {
      cwd: this.world.workdir,
      env: this.world.env,
      encoding: 'utf8',
      stdio: 'pipe',
    }).trimEnd();
  }

  write(files: Record<string, string>) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(this.world.workdir, name)), { recursive: true });
      writeFileSync(join(this.world.workdir, name), text);
    }
  }

  read(name: string) {
    return readFileSync(join(this.world.workdir, name), 'utf8');
  }

  commit(message: string) {
    this.git('add', '--all');
    this.git('commit', '--quiet', '-m', message);
  }

  /** The lines of a file in HOME. */
  noted(name: string) {
    const path = join(this.world.dir, name);
    return existsSync(path) ? readFileSync(path, 'utf8').split('\n').filter(Boolean) : [];
  }

  /** Submits a job for a headless agent with this script, to be checked and landed on `main`. */
  submit(id: string, script: string, ...flags: string[]) {
    this.crew.headless(id, script);
    return this.world.submit(
      '--id',
      id,
      '--start',
      id,
      '--check',
      this.check,
      '--land',
      'main',
      ...flags,
    );
  }

  ends(id: string) {
    return this.crew.waitUntil(id, ({ final, chore }) => final && !chore);
  }

  async outcome(id: string, script: string, ...flags: string[]) {
    return this.ends(await this.submit(id, script, ...flags));
  }

  /** The jobs on a branch, oldest first. */
  landed(branch = 'main') {
    return this.git(
      'log',
      '--reverse',
      '--format=%(trailers:key=Jobwire-Job,valueonly)',
      `refs/heads/${branch}`,
    )
      .split('\n')
      .filter(Boolean);
  }

  /** Waits until git knows of no worktree but the user's. */
  noWorktrees() {
    return until(() => this.git('worktree', 'list').split('\n').length === 1);
  }
}

/** For a script: waits until the test makes this file in HOME. */
export const waitFor = (name: string) => `until [ -e ~/${name} ]; do sleep 0.1; done`;
export const release = (world: World, name: string) => writeFileSync(join(world.dir, name), '');

export const test = base.extend<{ project: Project }>({
  project: ({ crew }, use) => use(new Project(crew)),
});
