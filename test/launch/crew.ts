import { appendFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { JobState } from '../../index.ts';
import { until } from '../support/processes.ts';
import { test as base, type World } from '../support/world.ts';

const PANE_AGENT = fileURLToPath(new URL('pane-agent.mjs', import.meta.url));

/** The agents of a world's `jobwire.toml`, and what they have done. */
export class Crew {
  readonly world: World;
  readonly log: string;

  constructor(world: World) {
    this.world = world;
    this.log = join(world.dir, 'agents.jsonl');
    // Started agents outlive the mesh, so a test that fails must end them itself.
    world.defer(async () => {
      for (const { pid } of this.processes()) this.kill(pid);
      await world.tmux('kill-server').catch(() => {});
    });
  }

  /** Adds a table to `jobwire.toml`. */
  define(name: string, settings: object) {
    const lines = Object.entries(settings).map(
      ([key, value]) => `${key} = ${JSON.stringify(value)}`,
    );
    appendFileSync(
      join(this.world.workdir, 'jobwire.toml'),
      `[agents.${name}]\n${lines.join('\n')}\n`,
    );
  }

  script(name: string, text: string) {
    const path = join(this.world.dir, `${name}.sh`);
    writeFileSync(path, `${text}\n`, { mode: 0o755 });
    return path;
  }

  /** Each agent holds its job's lock for as long as it lives, and says so if another has it. */
  #alone() {
    const overlap = `echo '{"event":"overlap","job":"'$JOBWIRE_JOB'"}' >> "${this.log}"`;
    const lock = `exec 9> "${this.world.dir}/lock-$JOBWIRE_JOB$JOBWIRE_AGENT"; flock -n 9 || ${overlap}`;
    return ['/bin/sh', '-c', `${lock}; exec "$@"`, 'sh'];
  }

  /** An agent in a pane that runs this for each prompt. */
  inPane(name: string, script: string) {
    this.define(name, {
      command: [
        ...this.#alone(),
        process.execPath,
        PANE_AGENT,
        this.script(name, script),
        this.log,
      ],
    });
  }

  /** A headless one. Its prompt is in `$PROMPT`, and `completed` and `failed` end it. */
  headless(name: string, script: string, format = 'text') {
    const start = `PROMPT=$(cat); AGENT=$$
      printf %s "$PROMPT" > "${this.world.dir}/prompt-$$"
      echo '{"event":"start","job":"'$JOBWIRE_JOB'","attempt":"'$JOBWIRE_ATTEMPT'","pid":'$$'}' >> "${this.log}"
      started() { :; }; completed() { echo "\${1:-done}"; exit 0; }; failed() { echo "$1"; exit 1; }`;
    this.define(name, {
      command: [...this.#alone(), '/bin/sh', this.script(name, `${start}\n${script}`)],
      format,
    });
  }

  add(way: (typeof WAYS)[number], name: string, script: string) {
    if (way === 'headless') this.headless(name, script);
    else this.inPane(name, script);
  }

  events(event: string, job?: string): any[] {
    const lines = existsSync(this.log)
      ? readFileSync(this.log, 'utf8').split('\n').slice(0, -1)
      : [];
    return lines
      .map((line) => JSON.parse(line))
      .filter((one) => one.event === event && (!job || one.job === job));
  }

  /** Every prompt that the job's agents were given. */
  prompts(job?: string): string[] {
    const files = this.events('start', job).map(({ pid }) => join(this.world.dir, `prompt-${pid}`));
    const piped = files.filter(existsSync).map((path) => readFileSync(path, 'utf8'));
    return [...piped, ...this.events('prompt', job).map(({ prompt }) => prompt)];
  }

  /** The live processes that launches of this world have started. */
  processes() {
    return readdirSync('/proc').flatMap((pid) => {
      try {
        const env = Object.fromEntries(
          readFileSync(`/proc/${pid}/environ`, 'utf8')
            .split('\0')
            .map((one) => one.split(/=(.*)/s, 2)),
        );
        const command = readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ');
        const isOurs =
          env.JOBWIRE_LAUNCH?.startsWith(this.world.home) ||
          command.includes(`${this.world.home}/launches/`);
        return isOurs && !command.startsWith('tmux')
          ? { pid: Number(pid), command, job: env.JOBWIRE_JOB, launch: env.JOBWIRE_LAUNCH }
          : [];
      } catch {
        return [];
      }
    });
  }

  kill(pid: number) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch {
      // It has already ended.
    }
  }

  async sessions() {
    return (await this.world.tmux('list-sessions', '-F', '#S').catch(() => ''))
      .split('\n')
      .filter(Boolean);
  }

  /** If the job does not get there, the error has its history. */
  async waitUntil(id: string, isThere: (state: JobState) => boolean) {
    const mesh = await this.world.client();
    return mesh
      .waitUntil(id, isThere, { signal: AbortSignal.timeout(90_000) })
      .catch(async (cause) => {
        const { stdout } = await this.world.cli('logs', id, '--screens');
        throw new Error(`Gave up waiting for ${id}.\n${stdout}`, { cause });
      });
  }

  /** Waits until no process, pane or folder of a launch is left. */
  async allGone() {
    const folder = join(this.world.home, 'launches');
    await until(async () => {
      const folders = existsSync(folder)
        ? readdirSync(folder).flatMap((own) => readdirSync(join(folder, own)))
        : [];
      const left = [...this.processes(), ...(await this.sessions()), ...folders];
      if (left.length > 0) throw new Error(JSON.stringify(left));
      return true;
    });
  }
}

export const WAYS = ['in a pane', 'headless'] as const;

export const test = base.extend<{ crew: Crew }>({
  crew: ({ world }, use) => use(new Crew(world)),
});
