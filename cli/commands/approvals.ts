import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { oneLine } from '../../views/safe-text.ts';
import { spelledOut } from '../../views/spelled-out.ts';
import { type ClientFlags, clientCommand, KEY_FLAG } from '../flags/common.ts';
import { print, printResult, printRows } from '../terminal/printing.ts';

const WHOLE_IN_A_ROW = 300;

async function list(flags: ClientFlags): Promise<void> {
  const requests = await withMesh(flags, (mesh) => mesh.approvals());
  printRows(requests, flags.json, 'Nothing waits for a decision.', {
    REQUEST: (request) => request.request_id,
    EXPIRES: (request) => request.expires_at,
    ASKS: (request) => request.detail,
  });
  if (flags.json) return;
  // Nobody should approve what a row had no room for.
  for (const { request_id, detail } of requests)
    if (oneLine(detail, WHOLE_IN_A_ROW) !== detail)
      print(`\n${request_id} asks:\n${spelledOut(detail).replace(/^/gm, '  | ')}`);
}

export function addApprovals(program: Command): void {
  clientCommand(program, 'approvals', 'list the requests that wait for a decision').action(list);
  for (const [name, summary] of [
    ['approve', 'allow a request'],
    ['deny', 'refuse a request'],
  ] as const) {
    clientCommand(program, `${name} <request>`, summary)
      .option('--reason <text>', 'for the agent that asked')
      .option(...KEY_FLAG)
      .action(async (id: string, flags: ClientFlags & { reason?: string; key?: string }) => {
        const request = await withMesh(flags, (mesh) => mesh[name](id, flags));
        printResult(request, flags.json, `${request.request_id} ${request.status}`);
      });
  }
}
