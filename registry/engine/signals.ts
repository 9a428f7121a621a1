import { SCHEMA_VERSION } from '../../protocol/basics.ts';
import type { CommandBody } from '../../protocol/commands.ts';
import type { Signal } from '../../protocol/team.ts';
import { conflict } from '../rules/decide.ts';
import { timestampOf } from '../rules/job.ts';
import type { Context, Done } from './context.ts';
import { seeMember, unknownMember } from './members.ts';

const MAX_INBOX = 1000;

export function postSignal(context: Context, body: CommandBody<'send'>): Signal {
  const signal: Signal = {
    schema_version: SCHEMA_VERSION,
    signal_id: `s${++context.counters.rank}`,
    ...body,
    job_id: body.job_id ?? null,
    data: body.data ?? null,
    created_at: timestampOf(context.now),
    acked_at: null,
  };
  context.signals.put(signal);
  return signal;
}

export function send(context: Context, body: CommandBody<'send'>): Done {
  const { from, to } = body;
  if (!context.members.get(to)) return unknownMember(to);
  if (context.signals.all().filter((signal) => signal.to === to).length >= MAX_INBOX) {
    return conflict(
      `${to} has ${MAX_INBOX} signals that it has not acknowledged. It must ack some first.`,
    );
  }
  return seeMember(context, from) ?? { result: postSignal(context, body) };
}

export function acknowledge(context: Context, { signal_id, agent }: CommandBody<'ack'>): Done {
  const signal = context.signals.get(signal_id);
  if (signal?.to !== agent) {
    return conflict(
      `${agent} has no signal ${signal_id} to acknowledge. "jobwire inbox --as ${agent}" shows those that it has.`,
    );
  }
  const acked = { ...signal, acked_at: timestampOf(context.now) };
  context.signals.retire(acked, context.now.wallMs);
  seeMember(context, agent);
  return { result: acked };
}
