import { Command } from 'commander';
import { paint, paragraph, type Tone } from '../../views/layout.ts';
import type { ClientFlags } from '../flags/common.ts';
import { clientCommand } from '../flags/common.ts';
import type { MultiplexerFlags } from '../flags/parts.ts';
import { addMultiplexerFlags, addStoreFlags, partCommand } from '../flags/parts.ts';
import { print, printJson } from '../terminal/printing.ts';
import { type Finding, findingFrom } from './doctor/finding.ts';
import { checkHooks } from './doctor/hooks.ts';
import { checkHome, checkMesh, checkStore } from './doctor/mesh.ts';
import { checkNotify } from './doctor/notify.ts';
import { checkHerdr, checkProfiles, checkTmux } from './doctor/panes.ts';
import { checkMcp, checkRunning, checkService } from './doctor/programs.ts';

type Flags = ClientFlags &
  MultiplexerFlags & { readonly redis?: string; readonly notify?: string | true };

const CHECKS: Record<string, (flags: Flags) => Finding[] | Promise<Finding[]>> = {
  mesh: checkMesh,
  home: checkHome,
  store: checkStore,
  tmux: checkTmux,
  herdr: checkHerdr,
  hooks: checkHooks,
  mcp: checkMcp,
  service: checkService,
  notify: checkNotify,
  node: checkRunning,
  profiles: checkProfiles,
};
const TONES: Record<Finding['status'], Tone> = {
  ok: 'green',
  unused: 'dim',
  warning: 'yellow',
  broken: 'red',
};
const INDENT = 19;

function show({ check, status, detail, fix }: Finding & { check: string }): void {
  const head = `${paint(TONES[status], status.padEnd(7))}  ${check.padEnd(8)}  `;
  print(head + paragraph(detail, INDENT).trimStart());
  if (fix)
    print(paint(TONES[status], paragraph(status === 'unused' ? fix : `Fix: ${fix}`, INDENT)));
}

async function runDoctor(flags: Flags): Promise<void> {
  const results = Object.entries(CHECKS).map(async ([check, run]) => {
    const findings = await Promise.resolve(flags)
      .then(run)
      .catch((error: unknown) => [findingFrom('broken', error)]);
    return findings.map((found) => ({ check, ...found }));
  });
  const all = (await Promise.all(results)).flat();
  for (const found of all) (flags.json ? printJson : show)(found);
  if (all.some(({ status }) => status === 'broken')) process.exitCode = 1;
}

export function addDoctor(program: Command): void {
  const summary = 'check the mesh, store, tmux, herdr, hooks and profiles, and name each fix';
  const command = clientCommand(program, 'doctor', summary).option(
    '--notify [url]',
    "send a test message here (default: JOBWIRE_NOTIFY, or the service's)",
  );
  const ofUp = addMultiplexerFlags(addStoreFlags(partCommand(new Command(), 'up', '')));
  for (const option of ofUp.options) {
    if (/^(redis|tmux|herdr)/.test(option.name())) command.addOption(option);
  }
  command.addHelpText('after', '\nExit status: 1 if anything is broken, else 0.').action(runDoctor);
}
