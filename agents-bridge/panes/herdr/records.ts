import { z } from 'zod';

// Only the fields that the adapter uses, so that a later herdr may add or drop any other.

const text = z.string().nullish();

const paneRecord = z.object({
  pane_id: z.string(),
  terminal_id: z.string(),
  agent: text,
  agent_status: z.enum(['working', 'blocked', 'idle', 'done', 'unknown']).catch('unknown'),
  cwd: text,
  foreground_cwd: text,
  terminal_title: text,
});

const agentRecord = paneRecord.extend({
  name: text,
  launch_pending: z.boolean().optional(),
  state_change_seq: z.number().optional(),
});

/** A pane, with what herdr knows of its agent if it has one. */
export type PaneRecord = z.infer<typeof agentRecord>;

export const snapshotResult = z
  .object({
    snapshot: z.object({
      version: z.string(),
      panes: z.array(paneRecord),
      agents: z.array(agentRecord),
    }),
  })
  .transform(({ snapshot }) => {
    const agents = new Map(snapshot.agents.map((agent) => [agent.terminal_id, agent]));
    const records = snapshot.panes.map((pane): PaneRecord => agents.get(pane.terminal_id) ?? pane);
    return { version: snapshot.version, records };
  });

export const processResult = z
  .object({
    process_info: z.object({
      shell_pid: z.number().int().nullish(),
      foreground_processes: z
        .array(z.object({ name: z.string(), argv: z.array(z.string()).nullish(), cmdline: text }))
        .default([]),
    }),
  })
  .transform((result) => result.process_info);

export type ProcessInfo = z.infer<typeof processResult>;

export const screenResult = z
  .object({ read: z.object({ text: z.string() }) })
  .transform((result) => result.read.text);

export const agentResult = z.object({ agent: agentRecord }).transform((result) => result.agent);

export const okResult = z.object({ type: z.literal('ok') });

export const errorReply = z.object({ error: z.object({ code: z.string(), message: z.string() }) });
