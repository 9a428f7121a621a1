import manifest from '../package.json' with { type: 'json' };
import { addAgent } from './commands/agent.ts';
import { addAlerts } from './commands/alerts.ts';
import { addApprovals } from './commands/approvals.ts';
import { addAsk } from './commands/ask.ts';
import { addBridge } from './commands/bridge.ts';
import { addBroker } from './commands/broker.ts';
import { addCancel } from './commands/cancel.ts';
import { addCompletion } from './commands/completion.ts';
import { addDemo } from './commands/demo.ts';
import { addDoctor } from './commands/doctor.ts';
import { addDown } from './commands/down.ts';
import { addEmit } from './commands/emit.ts';
import { addExplain } from './commands/explain.ts';
import { addHold } from './commands/hold.ts';
import { addHooks } from './commands/hooks.ts';
import { addList } from './commands/list.ts';
import { addLogs } from './commands/logs.ts';
import { addMcp } from './commands/mcp.ts';
import { addOpen } from './commands/open.ts';
import { addOutput } from './commands/output.ts';
import { addRegistry } from './commands/registry.ts';
import { addReport } from './commands/report.ts';
import { addReservations } from './commands/reservations.ts';
import { addResolve } from './commands/resolve.ts';
import { addRetry } from './commands/retry.ts';
import { addRun } from './commands/run.ts';
import { addSampleAgent } from './commands/sample-agent.ts';
import { addService } from './commands/service.ts';
import { addSignals } from './commands/signals.ts';
import { addStatus } from './commands/status.ts';
import { addSubmit } from './commands/submit.ts';
import { addToken } from './commands/token.ts';
import { addTop } from './commands/top.ts';
import { addUp } from './commands/up.ts';
import { addWait } from './commands/wait.ts';
import { newProgram, runProgram } from './program.ts';

const GROUPS = {
  'Jobs:': [
    addSubmit,
    addRun,
    addWait,
    addStatus,
    addList,
    addLogs,
    addOutput,
    addCancel,
    addRetry,
    addResolve,
  ],
  'Watching:': [addOpen, addTop, addReport, addExplain, addAlerts],
  'Panes:': [addAgent, addHold],
  'Approvals:': [addApprovals],
  'For agents:': [addEmit, addAsk, addReservations, addSignals, addHooks, addMcp],
  'The mesh:': [
    addUp,
    addDown,
    addBroker,
    addRegistry,
    addBridge,
    addToken,
    addService,
    addDoctor,
    addCompletion,
  ],
  'Trying it out:': [addDemo, addSampleAgent],
};

const program = newProgram()
  .enablePositionalOptions()
  .description('Hand jobs to coding agents, and get verdicts that you can trust.')
  .version(manifest.version)
  .addHelpText(
    'after',
    `
Example:
  jobwire up &
  jobwire submit --agent-session tmux:review --prompt 'Review the last commit'

Durations are 500ms, 90s, 5m, 1h30m, 7d, or a number of seconds.
JOBWIRE_URL names the mesh, and JOBWIRE_HOME the folder with its data and token.`,
  );
for (const [heading, commands] of Object.entries(GROUPS)) {
  program.commandsGroup(heading);
  for (const add of commands) add(program);
}
await runProgram(program);
