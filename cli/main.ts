import type { Command } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { newProgram, runProgram } from './program.ts';

type Load = () => Promise<(program: Command) => void>;

/** Under each heading of the help: the commands that a file adds, and how to load it. */
const GROUPS: Record<string, Record<string, Load>> = {
  'A night of work:': {
    init: async () => (await import('./commands/init.ts')).addInit,
    plan: async () => (await import('./commands/plan.ts')).addPlan,
  },
  'Jobs:': {
    submit: async () => (await import('./commands/submit.ts')).addSubmit,
    run: async () => (await import('./commands/run.ts')).addRun,
    wait: async () => (await import('./commands/wait.ts')).addWait,
    status: async () => (await import('./commands/status.ts')).addStatus,
    list: async () => (await import('./commands/list.ts')).addList,
    logs: async () => (await import('./commands/logs.ts')).addLogs,
    output: async () => (await import('./commands/output.ts')).addOutput,
    diff: async () => (await import('./commands/diff.ts')).addDiff,
    cancel: async () => (await import('./commands/cancel.ts')).addCancel,
    retry: async () => (await import('./commands/retry.ts')).addRetry,
    resolve: async () => (await import('./commands/resolve.ts')).addResolve,
    clean: async () => (await import('./commands/clean.ts')).addClean,
  },
  'Watching:': {
    open: async () => (await import('./commands/open.ts')).addOpen,
    top: async () => (await import('./commands/top.ts')).addTop,
    report: async () => (await import('./commands/report.ts')).addReport,
    explain: async () => (await import('./commands/explain.ts')).addExplain,
    alerts: async () => (await import('./commands/alerts.ts')).addAlerts,
  },
  'Panes:': {
    agent: async () => (await import('./commands/agent.ts')).addAgent,
    attach: async () => (await import('./commands/attach.ts')).addAttach,
    'hold resume': async () => (await import('./commands/hold.ts')).addHold,
  },
  'Approvals:': {
    'approvals approve deny': async () => (await import('./commands/approvals.ts')).addApprovals,
  },
  'For agents:': {
    emit: async () => (await import('./commands/emit.ts')).addEmit,
    ask: async () => (await import('./commands/ask.ts')).addAsk,
    'reserve release reservations': async () =>
      (await import('./commands/reservations.ts')).addReservations,
    'send inbox ack': async () => (await import('./commands/signals.ts')).addSignals,
    hooks: async () => (await import('./commands/hooks.ts')).addHooks,
    mcp: async () => (await import('./commands/mcp.ts')).addMcp,
  },
  'The mesh:': {
    up: async () => (await import('./commands/up.ts')).addUp,
    down: async () => (await import('./commands/down.ts')).addDown,
    broker: async () => (await import('./commands/broker.ts')).addBroker,
    registry: async () => (await import('./commands/registry.ts')).addRegistry,
    bridge: async () => (await import('./commands/bridge.ts')).addBridge,
    token: async () => (await import('./commands/token.ts')).addToken,
    export: async () => (await import('./commands/export.ts')).addExport,
    import: async () => (await import('./commands/import.ts')).addImport,
    service: async () => (await import('./commands/service.ts')).addService,
    doctor: async () => (await import('./commands/doctor.ts')).addDoctor,
    completion: async () => (await import('./commands/completion.ts')).addCompletion,
  },
  'Trying it out:': {
    demo: async () => (await import('./commands/demo.ts')).addDemo,
    'sample-agent': async () => (await import('./commands/sample-agent.ts')).addSampleAgent,
  },
};

const program = newProgram()
  .enablePositionalOptions()
  .description('Hand jobs to coding agents, and get verdicts that you can trust.')
  .version(manifest.version)
  .addHelpText(
    'after',
    `
Examples:
  jobwire init && jobwire plan tasks.md
  jobwire submit --start claude --check 'npm test' --land main --prompt 'Fix the parser'

Durations are 500ms, 90s, 5m, 1h30m, 7d, or a number of seconds.
JOBWIRE_URL names the mesh, and JOBWIRE_HOME the folder with its data and token.`,
  );

/** Loading every command takes longer than running one. Help, hints and completion need them all. */
async function addCommands(asked: string): Promise<void> {
  const files = Object.entries(GROUPS).flatMap(([heading, group]) =>
    Object.entries(group).map(([names, load]) => ({ heading, names: names.split(' '), load })),
  );
  const own = files.find(({ names }) => asked !== 'completion' && names.includes(asked));
  for (const { heading, load } of own ? [own] : files) {
    (await load())(program.commandsGroup(heading));
  }
}

void addCommands(process.argv[2] ?? '').then(() => runProgram(program));
