import { SCHEMA_VERSION } from '../protocol/basics.ts';
import type { CommandBody } from '../protocol/commands.ts';
import type { Signal } from '../protocol/team.ts';
import { seeMember, unknownMember } from './apply-member.ts';
import type { Done, Ledger } from './ledger.ts';
import type { Now } from './rules/job.ts';
import { conflict } from './rules/step.ts';

const MAX_INBOX = 1000;

export function postSignal(ledger: Ledger, body: CommandBody<'send'>, now: Now): Signal {
  const { type, from, to, detail, job_id = null, data = null } = body;
  const created_at = new Date(now.wallMs).toISOString();
  const signal_id = `s${++ledger.counters.rank}`;
  const signal: Signal = {
    schema_version: SCHEMA_VERSION,
    signal_id,
    type,
    from,
    to,
    job_id,
    detail,
    data,
    created_at,
    acked_at: null,
  };
  ledger.signals.put(signal);
  return signal;
}

export function send(ledger: Ledger, body: CommandBody<'send'>, now: Now): Done {
  const { from, to } = body;
  if (!ledger.members.get(to)) return unknownMember(to);
  if (ledger.signals.all().filter((signal) => signal.to === to).length >= MAX_INBOX) {
    return conflict(
      `${to} has ${MAX_INBOX} signals that it has not acknowledged. It must ack some first.`,
    );
  }
  return seeMember(ledger, from, now) ?? { result: postSignal(ledger, body, now) };
}

export function acknowledge(
  ledger: Ledger,
  { signal_id, agent }: CommandBody<'ack'>,
  now: Now,
): Done {
  const signal = ledger.signals.get(signal_id);
  if (signal?.to !== agent) {
    return conflict(
      `${agent} has no signal ${signal_id} to acknowledge. "jobwire inbox --as ${agent}" shows those that it has.`,
    );
  }
  const acked = { ...signal, acked_at: new Date(now.wallMs).toISOString() };
  ledger.signals.retire(acked, now.wallMs);
  seeMember(ledger, agent, now);
  return { result: acked };
}
