import { type Command, Option } from 'commander';
import type { Mesh } from '../../client/mesh.ts';
import { withMesh } from '../../client/one-off.ts';
import { JobwireError } from '../../protocol/errors.ts';
import { exitStatusOf } from '../../protocol/statuses.ts';
import { harmless } from '../../views/safe-text.ts';
import { type ClientFlags, clientCommand, wholeNumber } from '../flags/common.ts';
import { printJson } from '../terminal/printing.ts';

interface Flags extends ClientFlags {
  readonly follow?: boolean;
  readonly attempt?: number;
  readonly prompt?: boolean;
  readonly check?: boolean;
}

/** Byte for byte into a pipe. A terminal gets no control characters, and a last newline. */
function write(text: string, last: boolean): void {
  const shown = last ? harmless(text).replace(/\n?$/, '\n') : harmless(text);
  process.stdout.write(process.stdout.isTTY ? shown : text);
}

/** On stdout, so that whoever takes the text for an answer has this in it. */
function mark(text: string, before: string): void {
  process.stdout.write(`${before === '' || before.endsWith('\n') ? '' : '\n'}[jobwire: ${text}]\n`);
}

async function follow(mesh: Mesh, id: string, json: boolean | undefined): Promise<void> {
  let shown = '';
  for await (const event of mesh.followOutput(id)) {
    if (event.type === 'end') process.exitCode = exitStatusOf(event.status);
    if (json) {
      printJson(event);
    } else if (event.type === 'text') {
      shown += event.text;
      write(event.text, false);
    } else if (event.type === 'retract') {
      mark(`retracted: attempt ${event.attempt} died, so disregard its output above`, shown);
      shown = '';
    } else if (event.text === null) {
      mark(`interrupted: the job is ${event.status}, and has no answer`, shown);
    } else if (event.text.startsWith(shown)) {
      write(event.text.slice(shown.length), true);
    } else {
      write(shown.trimEnd().endsWith(event.text.trimEnd()) ? '' : `\n${event.text}`, true);
    }
  }
}

async function show(mesh: Mesh, id: string, flags: Flags): Promise<void> {
  const output = await mesh.output(id, flags);
  const { text, partial, status, interrupted, attempt } = output;
  if (text === null && partial === null) {
    const message = `Job ${id} is ${status} and has no answer. "jobwire logs ${id}" shows what it reported.`;
    throw new JobwireError('CONFLICT', message);
  }
  if (flags.json) return printJson(output);
  if (text === null)
    mark(
      `${interrupted ? 'interrupted' : 'unfinished'} output of attempt ${attempt}, not an answer`,
      '',
    );
  write(text ?? partial ?? '', true);
}

async function showPrompt(mesh: Mesh, id: string, json: boolean | undefined): Promise<void> {
  const task = await mesh.task(id);
  if (json) printJson(task);
  else write(task.prompt ?? '', true);
}

async function showCheck(mesh: Mesh, id: string, flags: Flags): Promise<void> {
  const output = await mesh.checkOutput(id, flags);
  if (flags.json) printJson(output);
  else write(output.text, true);
}

export function addOutput(program: Command): void {
  const following = new Option('--follow', 'print it as it comes, and exit with the outcome');
  clientCommand(program, 'output <id>', "print a job's answer, or what it has written so far")
    .addOption(following.conflicts(['attempt', 'prompt', 'check']))
    .option('--attempt <number>', 'of an earlier attempt', wholeNumber)
    .option('--prompt', 'print what the job was asked')
    .addOption(new Option('--check', 'print what its check printed').conflicts('prompt'))
    .action((id: string, flags: Flags) =>
      withMesh(flags, (mesh) => {
        if (flags.check) return showCheck(mesh, id, flags);
        if (flags.prompt) return showPrompt(mesh, id, flags.json);
        return flags.follow ? follow(mesh, id, flags.json) : show(mesh, id, flags);
      }),
    );
}
