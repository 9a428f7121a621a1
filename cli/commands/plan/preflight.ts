import { join } from 'node:path';
import { tryAgent } from '../../../agents-bridge/launch/trial.ts';
import { homeOf } from '../../../client/settings.ts';
import { submissionOf } from '../../../client/submit.ts';
import type { Plan } from '../../../plans/plan.ts';
import { commandSchemas } from '../../../protocol/commands.ts';
import { JobwireError } from '../../../protocol/errors.ts';
import { tryOnBase } from '../../../worktrees/trial.ts';
import { SELF, WATCHDOG } from '../../self.ts';
import { tell, tellScreen } from '../../terminal/printing.ts';

const LAST_LINES = 20;

function refusal(why: string, screen: string | undefined): JobwireError {
  tellScreen(screen?.trimEnd().split('\n').slice(-LAST_LINES).join('\n'));
  return new JobwireError(
    'CANNOT_RUN',
    `${why} Nothing was submitted. To start all the same, add --no-preflight.`,
  );
}

/** A task's own check is likely meant to fail until the task is done, so only the plan's is tried. */
async function tryCommands({ jobs, folder }: Plan, signal: AbortSignal): Promise<void> {
  const job = jobs.find(({ hasOwnCheck }) => !hasOwnCheck) ?? jobs[0];
  if (!job) return;
  const { worktree, check, land } = commandSchemas.submit.parse(submissionOf(job));
  const options = { worktree, land, check: job.hasOwnCheck ? undefined : check };
  const shell = { variables: {}, watchdogArgv: WATCHDOG, signal };
  const { failure, output } = await tryOnBase(
    folder,
    job.id,
    options,
    join(homeOf({}), 'worktrees'),
    shell,
  );
  if (failure)
    throw refusal(`Before any work is done, the check ${failure}. Mend that first.`, output);
}

/** Tries on this host what would spoil the night, before any agent is given a task. */
export async function preflight(plan: Plan): Promise<void> {
  const agents = new Map(
    plan.jobs.flatMap(({ start }) => start.map((agent) => [agent.name, agent] as const)),
  );
  const stop = new AbortController();
  const interrupt = (): void =>
    stop.abort(new JobwireError('INTERRUPTED', 'Stopped. Nothing was submitted.'));
  tell(
    `Trying ${[...agents.keys()].join(', ')}${plan.options.check || plan.options.setup ? ', and the setup and check on the base' : ''}.`,
  );
  const faults = await Promise.all(
    [...agents.values()].map((agent) =>
      tryAgent(agent, plan.folder, { self: SELF, watchdogArgv: WATCHDOG }),
    ),
  );
  const fault = faults.find(Boolean);
  if (fault) throw refusal(fault.why, fault.screen);
  process.once('SIGINT', interrupt);
  await tryCommands(plan, stop.signal).finally(() => process.off('SIGINT', interrupt));
}
