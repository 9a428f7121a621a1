import type { Why } from '../../protocol/causes.ts';
import { branchOf, type ChoreKind, type ChoreNews, type NewsOf } from '../../protocol/chores.ts';
import type { CommandBody } from '../../protocol/commands.ts';
import { CONFLICT_BLOB, checkBlob } from './blobs.ts';
import { conflict, type Decision, decide, type Events } from './decide.ts';
import { noted } from './decisions.ts';
import { afterCheck, afterSave, complete, sendBack } from './finishing.ts';
import { leaveGates } from './gates.ts';
import { type Code, hasPrompt, type Job, type Now } from './job.ts';
import { isOpen, type Phase } from './phases.ts';
import { verdict } from './verdicts.ts';

// Which chores a job's bridge is given, and what follows from their news.

const CHORE_OF: Partial<Record<Phase, ChoreKind>> = {
  preparing: 'prepare',
  saving: 'save',
  checking: 'check',
  landing: 'land',
};

/** V4, W3: the work of a closed job is saved too. Only a completed one loses its worktree unasked. */
function choresFor(job: Job, { worktree, isCleanWanted }: Code): ChoreKind[] {
  if (isOpen(job)) return [CHORE_OF[job.phase] ?? []].flat();
  if (job.outcome?.status === 'completed') return worktree ? ['tidy'] : [];
  if (isCleanWanted && worktree) return ['save', 'tidy'];
  const isChecked =
    job.phase === 'provisional' && job.options.check && hasPrompt(job) && job.workdir !== null;
  return [...(worktree ? ['save' as const] : []), ...(isChecked ? ['check' as const] : [])];
}

export function planChores(before: Job, job: Job): Events {
  const { code, phase, attempt, launches } = job;
  const hasAgentGone = !isOpen(job) && before.launches.live !== null && launches.live === null;
  if (
    !code ||
    (phase === before.phase && attempt.number === before.attempt.number && !hasAgentGone)
  )
    return null;
  const chores = choresFor(job, code);
  return chores.length + code.chores.length > 0 && { type: 'chores_planned', chores };
}

/** The chore that the bridge may do now. None touches the worktree while an agent is on its way out. */
export function choreOf({ code, launches }: Job): ChoreKind | undefined {
  return launches.live && !launches.live.wanted ? undefined : code?.chores[0];
}

function told(kind: 'saved' | 'check' | 'landed', why: Why, job: Job): Events {
  // A closed job goes on resting on its verdict.
  return [
    isOpen(job) && { type: 'evidence_taken', kind, why },
    { type: 'noted', kind: 'observation', why },
  ];
}

function prepared(
  job: Job,
  { work }: Code,
  { workdir, repository, base }: NewsOf<'prepared'>,
): Events {
  const branch = branchOf(job.id);
  const isNew = work?.base !== base;
  const fresh = { repository, branch, base, commit: null, files: [], file_count: 0 };
  return [
    {
      type: 'code_changed',
      now: { worktree: workdir, isBehind: false, work: isNew ? fresh : work },
    },
    { type: 'workdir_chosen', workdir },
    isNew && { type: 'noted', kind: 'delivery', why: { kind: 'prepared', branch, base } },
    leaveGates,
  ];
}

function saved(job: Job, code: Code, news: NewsOf<'saved'>, now: Now): Events {
  const { base, commit, files, file_count, unfinished } = news;
  const isNew = commit !== code.work?.commit;
  const work = code.work && { ...code.work, base, commit, files, file_count };
  const next = { ...code, work, protected: news.protected, check: isNew ? null : code.check };
  return [
    { type: 'code_changed', now: { work, protected: next.protected, check: next.check } },
    isNew && told('saved', { kind: 'saved', commit, file_count }, job),
    job.phase === 'saving' &&
      (unfinished
        ? sendBack(job, 'conflict', { kind: 'unfinished', seen: unfinished })
        : afterSave(job, next, now)),
  ];
}

function keepOutput(job: Job, text: string): Events {
  return { type: 'stored', name: checkBlob(job.attempt.number), text };
}

function checked(
  job: Job,
  code: Code,
  { commit, failure, base_failed, output }: NewsOf<'checked'>,
  now: Now,
): Events {
  const merged_with = job.phase === 'landing' ? (job.options.land ?? null) : null;
  const check = { status: failure ? 'failed' : 'passed', commit, base_failed } as const;
  const why = failure
    ? ({ kind: 'check_failed', failure, merged_with, base_failed } as const)
    : ({ kind: 'check_passed', commit } as const);
  return [
    {
      type: 'code_changed',
      now: { check, checkedAttempt: job.attempt.number, isBehind: merged_with !== null },
    },
    keepOutput(job, output),
    told('check', why, job),
    isOpen(job) && (failure ? sendBack(job, 'check_failed', why) : afterCheck(job, code, now)),
  ];
}

/** The commit that was granted is the one that passed the check in the queue. */
function landed(job: Job, { granted, check }: Code, commit: string): Events {
  const tested = check && { ...check, commit: granted ?? check.commit };
  return [
    { type: 'code_changed', now: { landed: commit, check: tested } },
    told('landed', { kind: 'landed', branch: job.options.land ?? '', commit }, job),
    complete,
  ];
}

function follow(job: Job, code: Code, news: ChoreNews, now: Now): Events {
  const branch = job.options.land ?? '';
  switch (news.is) {
    case 'obstructed':
      return { type: 'code_changed', now: { obstacle: news.obstacle } };
    case 'refused':
      return (
        isOpen(job) && [
          verdict('error', 'cannot_run', news.why),
          { type: 'noted', screen: news.output },
        ]
      );
    case 'prepared':
      return prepared(job, code, news);
    case 'saved':
      return saved(job, code, news, now);
    case 'checked':
      return checked(job, code, news, now);
    case 'conflict':
      return [
        { type: 'code_changed', now: { isBehind: true } },
        { type: 'stored', name: CONFLICT_BLOB, text: news.output },
        sendBack(job, 'conflict', { kind: 'conflict', branch, files: news.files }),
      ];
    case 'unchanged':
      return verdict('error', 'no_changes', { kind: 'no_changes', branch });
    case 'ready':
      return { type: 'code_changed', now: { granted: news.tip, obstacle: null } };
    case 'not_landed':
      return [
        { type: 'chores_planned', chores: code.chores },
        { type: 'code_changed', now: { obstacle: news.obstacle ?? null } },
      ];
    case 'landed':
      return landed(job, code, news.commit);
    case 'tidied':
      return {
        type: 'code_changed',
        now: { kept: news.kept, worktree: news.kept && code.worktree },
      };
  }
}

export function takeChoreNews(job: Job, number: number, news: ChoreNews, now: Now): Events {
  const { code } = job;
  if (code?.choreNumber !== number || !choreOf(job)) return null;
  const goesOn = news.is === 'obstructed' || news.is === 'ready' || news.is === 'not_landed';
  return [
    !goesOn && { type: 'chores_planned', chores: code.chores.slice(1) },
    follow(job, code, news, now),
  ];
}

/** W3 */
export function clean(job: Job, { force }: CommandBody<'clean'>, now: Now): Decision {
  if (job.phase !== 'final')
    return conflict(
      `Job ${job.id} is not final, so its agent may yet need its worktree. Cancel it first.`,
    );
  if (!job.code?.worktree) return decide(job, now);
  return decide(job, now, [
    { type: 'code_changed', now: { force, kept: null, isCleanWanted: true } },
    { type: 'chores_planned', chores: ['save', 'tidy'] },
    noted('clean'),
  ]);
}
