import { expect } from 'vitest';
import { Killer, SEED } from '../launch/killer.ts';
import { writePlan } from '../plans/plan.ts';
import { STORES } from '../support/world.ts';
import { test } from '../worktrees/project.ts';

/** `npm run crashes` sets more, and a new seed. */
const TASKS = Number(process.env.CRASHES_TASKS ?? 12);
const SCRIPT = `N=\${JOBWIRE_JOB#g.t}
  [ $N -lt 4 ] || [ -e src/t$((N - 4)) ] || echo $N >> ~/too-early
  if [ $((N % 5)) = 3 ] && mkdir ~/lied-$N 2>/dev/null; then echo bad; else echo good; fi > src/t$N
  sleep 0.3; completed`;

test.for(STORES)(
  `a whole night of ${TASKS} tasks on %s lands each once, whatever is killed or frozen meanwhile`,
  { timeout: 120_000 + TASKS * 20_000 },
  async (store, { world, crew, project }) => {
    await world.useStore(store);
    const tasks = Array.from(
      { length: TASKS },
      (_, n) =>
        `Task ${n}\nid: t${n}${n >= 4 ? `\nafter: t${n - 4}` : ''}${n % 2 ? '\nstart: spare' : ''}`,
    );
    const file = writePlan(project, tasks, 'restarts = 50\nfixes = 5\ndelivery-grace = "10s"');
    crew.inPane('mine', `started; ${SCRIPT}`);
    crew.headless('spare', SCRIPT);
    const head = project.git('rev-parse', 'HEAD');
    const killer = new Killer(crew);
    await killer.up();
    expect((await world.cli('plan', file, '--detach')).code).toBe(0);

    const landed = () => (project.git('branch', '--list', 'night') ? project.landed('night') : []);
    for (let left = 2 * TASKS; left > 0 && landed().length < TASKS; left--)
      await (killer.random.chance(0.25) ? killer.freezeOne(4000) : killer.killOne(2500));
    await killer.outcomes(tasks.map((_, n) => `g.t${n}`));
    await world.cli('wait', '--group', 'g', '--final');
    console.log(`Seed ${SEED}, ${store}: ${JSON.stringify(killer.counts)}`);

    const { json: report } = await world.cli('report', '--group', 'g', '--json');
    const ids = tasks.map((_, n) => `g.t${n}`).sort();
    const told = report.landed.map(({ job_id }) => job_id).sort();
    expect([told, landed().sort()], (await world.cli('report')).stdout).toEqual([ids, ids]);
    const tips = project.git('reflog', '--format=%H', 'night').split('\n');
    expect(tips.filter((tip) => !project.noted('passed').includes(tip))).toEqual([]);
    expect([project.noted('too-early'), crew.events('overlap')]).toEqual([[], []]);
    expect([project.git('rev-parse', 'HEAD'), project.git('status', '--porcelain')]).toEqual([
      head,
      '',
    ]);
    await crew.allGone();
  },
);
