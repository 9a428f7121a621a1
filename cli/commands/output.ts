import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { JobwireError } from '../../protocol/errors.ts';
import { harmless, printJson } from '../printing.ts';
import { type ClientFlags, clientCommand } from '../program.ts';

async function run(id: string, flags: ClientFlags): Promise<void> {
  const output = await withMesh(flags, (mesh) => mesh.output(id));
  const { text, status } = output;
  if (text === null) {
    throw new JobwireError(
      'CONFLICT',
      `Job ${id} is ${status} and has no answer. "jobwire logs ${id}" shows what it reported.`,
    );
  }
  if (flags.json) printJson(output);
  else process.stdout.write(process.stdout.isTTY ? harmless(text).replace(/\n?$/, '\n') : text);
}

export function addOutput(program: Command): void {
  clientCommand(
    program,
    'output <id>',
    "print a job's answer: its result file, else its last detail",
  ).action(run);
}
