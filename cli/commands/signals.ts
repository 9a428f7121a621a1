import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import type { SignalOptions } from '../../client/team/team.ts';
import { SIGNAL_TYPES, type Signal } from '../../protocol/team.ts';
import {
  agentFlag,
  type ClientFlags,
  choice,
  clientCommand,
  jsonValue,
  KEY_FLAG,
} from '../flags/common.ts';
import { printRows } from '../terminal/printing.ts';

type Flags = ClientFlags & SignalOptions & { job?: string };

function show(signals: readonly Signal[], json: boolean | undefined): void {
  printRows(signals, json, 'No signals.', {
    SIGNAL: (signal) => signal.signal_id,
    TYPE: (signal) => signal.type,
    FROM: (signal) => signal.from,
    JOB: (signal) => signal.job_id,
    DETAIL: (signal) => signal.detail,
  });
}

export function addSignals(program: Command): void {
  const command = (usage: string, summary: string): Command =>
    clientCommand(program, usage, summary).addOption(agentFlag().makeOptionMandatory());
  command('send <to>', 'send a signal to another agent')
    .addOption(choice('--type <type>', 'what kind it is', SIGNAL_TYPES).default('info'))
    .requiredOption('--detail <text>', 'the message')
    .option('--data <json>', 'anything else', jsonValue)
    .option('--job <id>', 'the job that it is about')
    .option(...KEY_FLAG)
    .action(async (to: string, flags: Flags) => {
      const signal = { ...flags, to, jobId: flags.job };
      show([await withMesh(flags, (mesh) => mesh.signals.send(signal))], flags.json);
    });
  command('inbox', 'list the signals that you have not acknowledged').action(
    async (flags: Flags) => {
      show(await withMesh(flags, (mesh) => mesh.signals.inbox(flags.as)), flags.json);
    },
  );
  command('ack <signal>', 'acknowledge a signal, which takes it out of your inbox').action(
    async (id: string, flags: Flags) => {
      show([await withMesh(flags, (mesh) => mesh.signals.ack(id, flags))], flags.json);
    },
  );
}
