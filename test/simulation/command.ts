import { execFile } from 'node:child_process';
import { join } from 'node:path';

export const SCRIPT = join(import.meta.dirname, 'simulate.mjs');

export function simulate(...flags: string[]): Promise<{ status: unknown; stdout: string }> {
  return new Promise((resolve, reject) =>
    execFile(process.execPath, [SCRIPT, ...flags], (error, stdout, stderr) =>
      stdout ? resolve({ status: error?.code ?? 0, stdout }) : reject(new Error(stderr)),
    ),
  );
}

export async function summaryOf(...flags: string[]) {
  return JSON.parse((await simulate('--json', ...flags)).stdout);
}
