import { Argument, type Command, Option } from 'commander';
import { HOOK_AGENTS, hookHabitsOf, hookSettingsOf } from '../../agents-bridge/hooks/agents.ts';
import {
  type HooksChange,
  type HookTarget,
  installHooks,
  uninstallHooks,
} from '../../agents-bridge/hooks/settings.ts';
import { badUsage } from '../../protocol/errors.ts';
import { duration } from '../flags/durations.ts';
import { SELF } from '../self.ts';
import { print, printJson, tell } from '../terminal/printing.ts';

interface Flags {
  readonly project?: string | true;
  readonly allowEmit?: boolean;
  readonly approvals?: number;
  readonly json?: boolean;
}

function targetOf(agent: string, { project }: Flags): HookTarget {
  return { agent, env: process.env, projectDir: project === true ? '.' : project };
}

function show(change: HooksChange, json: boolean | undefined): void {
  if (json) {
    printJson(change);
    return;
  }
  const { path, file, allowRule, nextSteps } = change;
  print(`${path}: ${file}`);
  if (allowRule.status === 'installed') print(`Allowed without asking: ${allowRule.rule}`);
  for (const step of 'reason' in allowRule ? [allowRule.reason, ...nextSteps] : nextSteps)
    tell(step);
}

async function install(agent: string, flags: Flags): Promise<void> {
  const emitArgv = flags.allowEmit ? [...SELF, 'emit'] : undefined;
  const { approvals } = flags;
  if (approvals && hookHabitsOf(agent).cannotDecide)
    throw badUsage("Gemini CLI's hooks cannot decide a permission. Leave out --approvals.");
  const hookArgv = [...SELF, 'hook', agent, ...(approvals ? [String(approvals)] : [])];
  // The request must expire before the agent gives up on its hook.
  const permissionTimeoutMs = approvals && approvals + 60_000;
  const options = { ...targetOf(agent, flags), hookArgv, emitArgv, permissionTimeoutMs };
  show(await installHooks(options), flags.json);
  if (!flags.allowEmit && typeof hookSettingsOf(agent).allowList !== 'string') {
    tell(
      `${agent} will ask before it runs "jobwire emit". To allow exactly that command, run this again with --allow-emit.`,
    );
  }
}

async function uninstall(agent: string, flags: Flags): Promise<void> {
  show(await uninstallHooks(targetOf(agent, flags)), flags.json);
}

export function addHooks(program: Command): void {
  const hooks = program
    .command('hooks')
    .description("have an agent's own hooks report on its jobs");
  const command = (name: string, summary: string): Command =>
    hooks
      .command(name)
      .description(summary)
      .addArgument(new Argument('<agent>').choices(HOOK_AGENTS))
      .option('--project [folder]', "use a project's settings (default: this one), not the user's")
      .option('--json', 'print what changed as JSON');
  command('install', "add the hooks to an agent's settings, or bring them up to date")
    .option('--allow-emit', 'also let the agent run exactly "jobwire emit" without asking')
    .addOption(
      new Option(
        '--approvals [duration]',
        'turn its permission dialogs into requests for "jobwire approve", which expire after this',
      )
        .preset('30m')
        .argParser(duration),
    )
    .action(install);
  command('uninstall', 'remove the hooks and the allow rule').action(uninstall);
}
