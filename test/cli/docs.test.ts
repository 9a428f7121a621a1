import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect } from 'vitest';
import { cloneTo } from '../support/clone.ts';
import { BIN, ROOT, test, type World } from '../support/world.ts';

/** These would run the tests, this one among them, or take minutes. */
const NOT_RUN = /^npm (test|run (fuzz|bench))\b/;
const FENCED = /^```(\w*)\n([\s\S]*?)^```$/gm;

const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true }).map((name) => `docs/${name}`),
].filter((name) => name.endsWith('.md'));
const textOf = (page: string) => readFileSync(join(ROOT, page), 'utf8');
const proseOf = (page: string) => textOf(page).replace(FENCED, '');

function shellBlocksOf(page: string) {
  const blocks = [...textOf(page).matchAll(FENCED)];
  return blocks.flatMap(([, language, code]) => (/^(sh|console)$/.test(language) ? code : []));
}

/** The lines of every block that is not output, and the install command between them. */
function readmeCommands() {
  const found = textOf('README.md')
    .replace(/^```text\n[^`]*```$/gm, '')
    .matchAll(/^```\w*\n([\s\S]*?)^```$|`(npm install[^`]*)`/gm);
  return [...found].flatMap(([, block, inline]) => (block ?? inline).split('\n'));
}

/** The words after each `jobwire` of a page, up to what the shell or another program would take. */
function commandLinesOf(page: string) {
  const spans = [...proseOf(page).matchAll(/`([^`]+)`/g)].map(([, span]) =>
    span.replace(/\s+/g, ' '),
  );
  const lines = shellBlocksOf(page).flatMap((code) => code.replaceAll('\\\n', '').split('\n'));
  return [...spans, ...lines].flatMap((line) => {
    const bare = line.replace(/'[^']*'|"(?![^"]*jobwire )[^"]*"/g, 'TEXT').replace(/ # .*/, '');
    const calls = bare.matchAll(
      /(?:^ *|^\$ |\$\(|[&|;] |=\S+ +)jobwire +(.*?)(?= -- | [&|>]|;|\)|$)/g,
    );
    return [...calls].map(([, words]) => words.split(/[\s[\]]+/).filter(Boolean));
  });
}

/** By command, such as `jobwire agent`: the words that may follow it, and its flags. */
function offersIn(completion: string, arm: RegExp) {
  const arms = [...completion.matchAll(arm)];
  return new Map(arms.map(([, place, offers]) => [place, offers.split(' ').filter(Boolean)]));
}

function anchorsOf(page: string) {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

function putOnPath(world: World) {
  mkdirSync(join(world.dir, 'bin'));
  symlinkSync(BIN, join(world.dir, 'bin/jobwire'));
  world.env.PATH = `${join(world.dir, 'bin')}:${world.env.PATH}`;
}

describe.concurrent('what the docs show', () => {
  test('the demo plays a night, ends on its report, and leaves nothing behind', async ({
    world,
  }) => {
    const TMPDIR = join(world.dir, 't');
    mkdirSync(TMPDIR);
    const demo = await world.spawn([...world.bin, 'demo'], { env: { TMPDIR } }).done;
    expect([demo.code, readdirSync(TMPDIR)], demo.stderr).toEqual([0, []]);
    expect(demo.lines.slice(-5).join('\n')).toMatch(
      /^Landed \(4\)\n.*welcome.*\n.*install.*after a failed check.*\n.*faq.*late.*\n.*usage.*after a crash/,
    );
    const bare = await world.spawn([...world.bin, 'demo'], { env: { PATH: '/nowhere' } }).done;
    expect([bare.code, bare.stderr]).toEqual([64, expect.stringContaining('needs git and tmux')]);
  });

  test('the guide to a first night runs from first to last', async ({ world }) => {
    putOnPath(world);
    world.defer(() => world.cli('down'));
    // The README's test has run the install.
    const [install, ...blocks] = shellBlocksOf('docs/start/first-night.md');
    expect(readmeCommands()).toContain(install.trim());
    const ran = await world.spawn(['sh', '-ec', [...blocks, 'ls pages'].join('')]).done;
    expect([ran.code, ran.stdout], ran.stderr).toEqual([
      0,
      expect.stringMatching(
        /check +make test[\s\S]*Landed \(2\)[\s\S]*failed check[\s\S]*usage.md\nwelcome.md\n$/,
      ),
    ]);
  });

  // By itself, because its `submit` gives the mesh before it only a few seconds to start.
  test.sequential("the README's commands run in a clone, from first to last", {
    timeout: 300_000,
    skip: !process.env.LONG,
  }, async ({ world }) => {
    const prefix = join(world.dir, 'npm');
    const env = {
      PATH: `${join(prefix, 'bin')}:${world.env.PATH}`,
      JOBWIRE_TMUX_SOCKET: '',
      npm_config_prefix: prefix,
      npm_config_offline: 'true',
    };
    const script = [
      `set -e; trap 'set +e; kill $!; tmux kill-server' EXIT`,
      ...readmeCommands().filter((line) => !NOT_RUN.test(line)),
      'command -v jobwire',
    ];
    const cwd = cloneTo(join(world.dir, 'clone'));
    const ran = await world.spawn(['sh', '-c', script.join('\n')], { cwd, env }).done;
    expect([ran.code, ran.lines.at(-1)], ran.stderr).toEqual([0, join(prefix, 'bin/jobwire')]);
    expect(ran.stdout).toMatch(
      /completed \(late, after timed_out\)[\s\S]*completed The task has 4 words/,
    );
  });

  test('the script fans twelve tasks over four panes, and handles a timeout', async ({ world }) => {
    putOnPath(world);
    const agents = await Promise.all([0, 1, 2, 3].map((n) => world.tmuxAgent(`worker${n}`)));
    for (const agent of agents) {
      agent.onMessage = (text) => {
        const module = /module (\d+)/.exec(text)?.[1];
        agent.say(`Reading module ${module}.`);
        if (module !== '6')
          void world.shell(agent.command('completed', `Module ${module} is fine`));
      };
    }
    await world.up();

    const ran = await world.spawn(
      [
        'sh',
        '-c',
        shellBlocksOf('docs/guides/scripting.md').find((code) => code.includes('set -eu')) ??
          'false',
      ],
      {
        env: { IDLE: '5s', GRACE: '1s' },
      },
    ).done;

    expect([ran.code, ran.lines.at(-1)]).toEqual([0, '11 of 12 answered']);
    expect(ran.stdout).toMatch(/timed_out\/idle[\s\S]*cancelled no result in time/);
    const answers = join(world.workdir, 'answers');
    for (const name of readdirSync(answers)) {
      expect(readFileSync(join(answers, name), 'utf8')).toBe(
        `Module ${Number.parseInt(name, 10)} is fine`,
      );
    }
    expect(agents[2].messages.map((text) => text.split('\n')[0])).toEqual(
      [2, 6, 10].map((n) => `Review module ${n}`),
    );
  });
});

test('every command line in the docs names a real command and its real flags', async ({
  world,
}) => {
  const { stdout } = await world.cli('completion', 'bash');
  const words = offersIn(stdout, /^ *'?([\w -]+):'?\*\) offers='?([^'\n]*?)'? ;;$/gm);
  const flags = offersIn(stdout, /^ *'?([\w -]+):'?\*:-\*\) offers='?([^'\n]*?)'? ;;$/gm);
  flags
    .get('jobwire service install')
    ?.push(...['up', 'bridge'].flatMap((part) => flags.get(`jobwire ${part}`) ?? []));
  const isReal = (line: string[], place = 'jobwire'): boolean => {
    const [next = '', ...rest] = line;
    if (words.has(`${place} ${next}`)) return isReal(rest, `${place} ${next}`);
    // In capitals it stands for any.
    if (/^[a-z]/.test(next) && words.get(place)?.length && !words.get(place)?.includes(next))
      return false;
    return line.every((word) => !word.startsWith('--') || flags.get(place)?.includes(word));
  };
  const lines = PAGES.flatMap((page) => commandLinesOf(page).map((line) => ({ page, line })));
  expect(lines.length).toBeGreaterThan(100);
  expect(lines.filter(({ line }) => !isReal(line))).toEqual([]);
});

test('every relative link in the docs leads to a file, and to a heading if it names one', () => {
  const links = PAGES.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!\w+:)([^)]+)\)/g)].map(([, link]) => ({ page, link })),
  );
  const leadsNowhere = ({ page, link }) => {
    const [file, anchor] = link.split('#');
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
  };
  expect(links.length).toBeGreaterThan(50);
  expect(links.filter(leadsNowhere)).toEqual([]);
});
