import type { Plan, PlannedJob } from '../../../plans/plan.ts';
import { formatDuration } from '../../../protocol/durations.ts';
import { DEFAULT_PARALLEL } from '../../../protocol/groups.ts';
import { counted, paint } from '../../../views/layout.ts';
import { oneLine } from '../../../views/safe-text.ts';
import { print, printJson } from '../../terminal/printing.ts';

function settingsOf({
  after,
  start,
  headless,
  setup,
  check,
  land,
  worktree,
  protect,
  timeoutMs,
}: PlannedJob): Record<string, unknown> {
  const timeout = timeoutMs && formatDuration(timeoutMs);
  return {
    after,
    start: start.map(({ name }) => name),
    headless,
    setup,
    check,
    land,
    worktree,
    protect,
    timeout,
  };
}

function settingsLine(job: PlannedJob): string {
  const given = Object.entries(settingsOf(job)).filter(
    ([, value]) => value && String(value) !== '',
  );
  return given
    .map(([name, value]) => (value === true ? name : `${name}: ${[value].flat().join(', ')}`))
    .join('; ');
}

export function showPlan({ group, jobs, done, options }: Plan, json: boolean | undefined): void {
  if (json) {
    for (const job of jobs)
      printJson({
        job_id: job.id,
        title: job.title,
        wave: job.wave,
        prompt: job.prompt,
        ...settingsOf(job),
      });
    return;
  }
  print(
    `${counted(jobs.length, 'task')} in the group ${group}, ${options.parallel ?? DEFAULT_PARALLEL} at a time${done > 0 ? `. ${done} more ${done === 1 ? 'is' : 'are'} done` : ''}.`,
  );
  for (const [at, job] of jobs.entries()) {
    const isAlone = jobs[at + 1]?.wave !== job.wave;
    if (job.wave !== jobs[at - 1]?.wave)
      print(`\n${paint('bold', `Wave ${job.wave}`)}${isAlone ? '' : ', side by side'}`);
    print(
      `  ${job.id}  ${oneLine(job.title ?? '')}\n    ${paint('dim', oneLine(settingsLine(job), 2000))}`,
    );
  }
}
