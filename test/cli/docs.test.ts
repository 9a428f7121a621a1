import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { BIN, ROOT, test, type World } from '../support/world.ts';

/** The shell block of a page that holds this text. */
function blockOf(page: string, text: string) {
  const blocks = readFileSync(join(ROOT, page), 'utf8').split('```sh\n').slice(1);
  return (
    blocks.map((block) => block.split('```')[0]).find((block) => block.includes(text)) ?? 'false'
  );
}

function putOnPath(world: World) {
  mkdirSync(join(world.dir, 'bin'));
  symlinkSync(BIN, join(world.dir, 'bin/jobwire'));
  world.env.PATH = `${join(world.dir, 'bin')}:${world.env.PATH}`;
}

describe.concurrent('what the docs show', () => {
  test('the demo reconciles a late completion, with nothing but Node', async ({ world }) => {
    const demo = await world.spawn([...world.bin, 'demo'], { env: { PATH: '/nowhere' } }).done;
    expect([demo.code, demo.stdout]).toEqual([
      0,
      expect.stringMatching(/timed_out\/idle[\s\S]*completed \(late, after timed_out\)/),
    ]);
  });

  // By itself, because its `submit` gives the mesh before it only a few seconds to start.
  test.sequential("the README's main job runs", async ({ world }) => {
    putOnPath(world);
    world.env.JOBWIRE_TMUX_SOCKET = '';
    const script = `set -e; trap 'kill $!; tmux kill-server' EXIT\n${blockOf('README.md', 'jobwire up')}`;
    const ran = await world.spawn(['sh', '-c', script]).done;
    expect([ran.code, ran.stdout]).toEqual([
      0,
      expect.stringContaining('completed The task has 4 words.'),
    ]);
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

    const ran = await world.spawn(['sh', '-c', blockOf('docs/scripting.md', 'set -eu')], {
      env: { IDLE: '5s', GRACE: '1s' },
    }).done;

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
