import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { codeFacts, statusText, usageText } from '../../views/job-text.ts';
import { oneLine } from '../../views/safe-text.ts';
import { type ClientFlags, clientCommand } from '../flags/common.ts';
import { printJson, printTable } from '../terminal/printing.ts';

async function run(id: string, flags: ClientFlags): Promise<void> {
  const state = await withMesh(flags, (mesh) => mesh.status(id));
  if (flags.json) return printJson(state);
  const { kind, at, detail } = state.evidence;
  const fields = {
    job: state.job_id,
    title: state.title,
    status: statusText(state),
    detail: state.detail,
    evidence: `${kind} at ${at}${detail ? `: ${detail}` : ''}`,
    target: state.target,
    agent: state.agent,
    ...codeFacts(state),
    group: state.group,
    attempt: state.attempt > 1 ? String(state.attempt) : null,
    usage: usageText(state.usage),
    created: state.created_at,
    started: state.started_at,
    ended: state.ended_at,
  };
  printTable(
    Object.entries(fields).flatMap(([name, value]) => (value ? [[name, oneLine(value, 400)]] : [])),
  );
}

export function addStatus(program: Command): void {
  clientCommand(program, 'status <id>', 'show how a job stands, and on what evidence').action(run);
}
