import { expect } from 'vitest';
import { test } from '../support/world.ts';
import { Project } from '../worktrees/project.ts';
import { report } from './bridged-agent.ts';
import type { Reply, Turn } from './mock-model.ts';
import { meshFor } from './started-agent.ts';

test('a plan of 10 tasks lands with Claude Code and Codex', async ({ world }) => {
  const script = (turn: Turn): Reply => {
    const n = /Write part (\d)/.exec(turn.prompt)?.[1];
    return (
      [{ shell: `echo good | tee src/part${n}` }, report(turn, 'completed', `Part ${n}`)][
        turn.toolResults.length
      ] ?? { text: 'Done' }
    );
  };
  const { crew, model, models } = await meshFor(world, 'claude', script, {
    allowShell: true,
    also: ['codex'],
  });
  const project = new Project(crew);
  const task = (n: number) =>
    `- [ ] Write part ${n}\n  id: p${n}\n  start: ${n % 2 ? 'codex' : 'claude'}\n${n > 2 ? `  after: p${n - 3}\n` : ''}`;
  project.write({
    '../g.md': Array.from({ length: 10 }, (_, n) => task(n)).join(''),
  });
  const { code, stdout, stderr } = await world.cli(
    'plan',
    '../g.md',
    '--check',
    project.check,
    '--land',
    'night',
    '--parallel',
    '3',
  );
  expect([code, stdout], stderr).toEqual([0, expect.stringContaining('Landed (10)')]);
  expect(project.landed('night').sort()).toEqual(Array.from({ length: 10 }, (_, n) => `g.p${n}`));
  expect(
    [model, ...models].map(
      (one) => one.prompts().filter((text) => text.includes('Write part')).length,
    ),
  ).toEqual([5, 5]);
  await crew.allGone();
});
