import type { Mesh } from '../../../client/mesh.ts';
import { withMesh } from '../../../client/one-off.ts';
import { readTextFile } from '../../../client/text-file.ts';
import type { Defaults, Given } from '../../../plans/defaults.ts';
import { newPartOf, type Plan, readPlan, submitPlan } from '../../../plans/plan.ts';
import { MAX_PLAN_BYTES } from '../../../plans/tasks.ts';
import { counted } from '../../../views/layout.ts';
import { summaryFrom } from '../../../views/source.ts';
import { summaryLines } from '../../../views/summary-text.ts';
import type { ClientFlags } from '../../flags/common.ts';
import { readProject } from '../../flags/project.ts';
import { ensureMesh } from '../../parts/mesh-on-demand.ts';
import { print, printResult, tell } from '../../terminal/printing.ts';
import { awaitJobs } from '../wait/await-jobs.ts';
import { showPlan } from './dry-run.ts';

type Flags = ClientFlags & Given<Defaults> & { readonly dryRun?: boolean };

async function carryOut(mesh: Mesh, plan: Plan, json: boolean | undefined): Promise<void> {
  const { group, options } = plan;
  const fresh = await newPartOf(mesh, plan);
  // On another host the bridge has other logins and files than this command sees.
  if (fresh.jobs.length > 0 && options.preflight !== false && !options.bridge)
    await (await import('./preflight.ts')).preflight(fresh);
  const added = await submitPlan(mesh, fresh);
  const old = plan.jobs.length - added.length;
  const greeting = `${counted(added.length, 'task')} submitted in the group ${group}.${old > 0 ? ` ${old} had a job already, which is left as it is.` : ''}`;
  if (options.detach) {
    tell(greeting);
    return printResult({ group, submitted: added.map(({ job_id }) => job_id) }, json, group);
  }
  let sinceMs = 0;
  const nextIds = async (): Promise<string[]> => {
    const states = await mesh.groups.jobs(group);
    sinceMs = Date.parse(states[0]?.created_at ?? '');
    return states.map(({ job_id }) => job_id);
  };
  await awaitJobs(mesh, { nextIds, group, greeting, narrates: true }, { ...options, json });
  if (!json) print(['', ...summaryLines(await summaryFrom(mesh, { sinceMs, group }))].join('\n'));
}

export async function runPlan(name: string, flags: Flags): Promise<void> {
  const text = await readTextFile(name, '', MAX_PLAN_BYTES, 'Split it.');
  const plan = readPlan({ name, text }, flags, await readProject(flags.workdir));
  if (flags.dryRun) return showPlan(plan, flags.json);
  if (plan.jobs.length === 0) return tell(`Every task of ${name} is done.`);
  await ensureMesh(flags);
  await withMesh(flags, (mesh) => carryOut(mesh, plan, flags.json));
}
