import { expect } from 'vitest';
import { test } from '../support/world.ts';
import { Project } from '../worktrees/project.ts';
import { STARTED_KINDS } from './agents.ts';
import { report } from './bridged-agent.ts';
import type { Reply, Turn } from './mock-model.ts';
import { meshFor } from './started-agent.ts';

const CASES = STARTED_KINDS.flatMap((kind) =>
  ['in a pane', 'headless'].map((way) => [kind, way] as const),
);

test.for(CASES)(
  '%s %s fails its check, is told why, mends it and lands',
  async ([kind, way], { world }) => {
    const script = (turn: Turn): Reply => {
      const output = /The output of the check is in the file (\S+)/.exec(turn.prompt)?.[1];
      const work = output
        ? [`cat ${output}`, 'echo good | tee src/b']
        : ['echo bad | tee src/b', 'git add src/b'];
      const replies = [
        ...work.map((shell) => ({ shell })),
        ...(way === 'headless' ? [] : [report(turn, 'completed', 'Mended')]),
      ];
      return replies[turn.toolResults.length] ?? { text: 'Mended' };
    };
    const { model, crew } = await meshFor(world, kind, script, {
      allowShell: true,
      args: kind === 'codex' ? ['--sandbox', 'workspace-write'] : [],
    });
    const project = new Project(crew);
    const flags = [
      '--start',
      kind,
      ...(way === 'headless' ? ['--headless'] : []),
      '--check',
      project.check,
      '--land',
      'main',
    ];
    const done = await world.cli(
      'submit',
      ...flags,
      '--id',
      'a',
      '--prompt',
      'Paint the shed',
      '--json',
    );
    expect([done.code, done.json]).toMatchObject([
      0,
      { attempt: 2, cause: 'check_failed', detail: 'Mended' },
    ]);
    const told = model.turns.findLast(({ prompt }) => prompt.includes('exited with status 1'));
    expect([told?.earlier.join(), told?.toolResults[0]]).toEqual([
      expect.stringContaining('Paint the shed'),
      expect.stringContaining('src/b:bad'),
    ]);
    // Its sandbox keeps it from the repository, so jobwire does the committing.
    if (kind === 'codex')
      expect(model.turns.flatMap(({ toolResults }) => toolResults).join()).toContain(
        'Read-only file system',
      );
    expect([project.landed(), project.read('src/b')]).toEqual([['a'], 'good\n']);
    await crew.allGone();
  },
);
