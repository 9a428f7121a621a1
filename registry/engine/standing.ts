import { isDeepStrictEqual } from 'node:util';
import type { Command, CommandBody } from '../../protocol/commands.ts';
import type { Standing, StandingNews } from '../../protocol/launches.ts';
import { splitTarget } from '../../protocol/targets.ts';
import { chooseStarter } from '../rules/bridges.ts';
import { conflict } from '../rules/decide.ts';
import { type Job, targetOf } from '../rules/job.ts';
import type { Context, Done } from './context.ts';
import { livePaneOf, register, type StoredMember, unregister } from './members.ts';

// S6: a standing agent is a member whose bridge starts it, and starts it again.

export function standingOf({ members }: Context, bridge: string): Standing {
  const agents = members
    .all()
    .flatMap(({ name, standing, ...member }) =>
      standing && member.bridge === bridge ? { name, revision: standing.revision } : [],
    );
  return { agents };
}

/** It is the whole list, so a bridge that was away also learns which agents were stopped. */
export function announceStanding(context: Context, bridge: string): void {
  context.batch.retain('standing', bridge, standingOf(context, bridge));
}

export function startAgents(
  context: Context,
  body: CommandBody<'start_agents'>,
  { origin }: Command,
): Done {
  const { name: group, count, agent, workdir, role = count > 1 ? group : undefined } = body;
  const chosen = chooseStarter(context.bridges.all(), body.bridge, origin.host);
  if ('refusal' in chosen) return chosen;
  if (chosen.name === null)
    return conflict(
      'No bridge is online on this host. Start one with "jobwire up" or "jobwire bridge".',
    );
  const names = Array.from({ length: count }, (_, at) =>
    count > 1 ? `${group}-${at + 1}` : group,
  );
  const wanted = { group, agent, workdir, bridge: chosen.name };
  const differs = ({ standing, bridge }: StoredMember): boolean =>
    !isDeepStrictEqual(wanted, {
      group: standing?.group,
      agent: standing?.agent,
      workdir: standing?.workdir,
      bridge,
    });
  const taken = names.flatMap((name) => context.members.get(name) ?? []).find(differs);
  if (taken) {
    const command = taken.standing ? 'stop' : 'unregister';
    return conflict(
      `Another agent is called ${taken.name}. Choose another name, or run "jobwire agent ${command} ${taken.name}".`,
    );
  }
  for (const name of names) {
    const standing = context.members.get(name)?.standing ?? {
      group,
      agent,
      workdir,
      revision: ++context.counters.rank,
      problem: null,
    };
    const done = register(context, { name, role, target: `${chosen.name}/tmux:${name}` }, standing);
    if ('refusal' in done) return done;
  }
  announceStanding(context, chosen.name);
  return { result: { names } };
}

export function stopAgents(context: Context, { name }: CommandBody<'stop_agents'>): Done {
  const meant = context.members
    .all()
    .filter(({ standing, ...member }) => standing && [standing.group, member.name].includes(name));
  if (meant.length === 0) {
    const message = `No standing agent is called ${name}. "jobwire agent list" shows those there are.`;
    return { refusal: { code: 'AGENT_NOT_FOUND', message } };
  }
  for (const member of meant) unregister(context, member, true);
  for (const bridge of new Set(meant.flatMap((member) => member.bridge ?? [])))
    announceStanding(context, bridge);
  return { result: { names: meant.map((member) => member.name) } };
}

export function applyStandingNews(
  context: Context,
  bridge: string,
  { name, revision, problem }: StandingNews,
): void {
  const member = context.members.get(name);
  if (member?.bridge !== bridge || member.standing?.revision !== revision) return;
  context.members.put({ ...member, standing: { ...member.standing, problem } });
  if (problem && !member.standing.problem)
    context.batch.alert(
      'cannot_run',
      { kind: 'standing_failed', name, seen: problem.why },
      context.now,
    );
}

/** Whether the job's target is a standing agent, by its name or by the pane that was found. */
export function isForStanding(context: Context, job: Job, pane: string | undefined): boolean {
  const [, name] = splitTarget(targetOf(job) ?? '').local.split(':');
  return context.members
    .all()
    .some(
      (member) =>
        member.standing &&
        member.bridge === job.bridge?.name &&
        (member.name === name ||
          (pane !== undefined && livePaneOf(context, member)?.pane === pane)),
    );
}
