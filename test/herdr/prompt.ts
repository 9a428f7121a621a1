import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection } from './connection.ts';
import type { HerdrDouble } from './double.ts';
import type { DoublePane } from './pane.ts';

const ENTER_AFTER_MS = 300;
const STALL_AFTER_MS = 5000;
const SAMPLE_MS = 20;

/** How the next `agent.prompt` goes, once it has passed herdr's own checks. */
export interface PromptScript {
  /** Answer with this error code. */
  error?: string;
  /** Close the connection with no answer. */
  hangUp?: boolean;
  /** Keep the connection open and never answer. */
  silent?: boolean;
  /**
   * What reaches the terminal: nothing, the paste without its Enter, or both. By default both,
   * except with an error code that herdr 0.8.2 gives only before typing.
   */
  typed?: 'nothing' | 'paste' | 'all';
  /** Runs after Enter, in place of the default: a pane without a terminal turns `working`. */
  onEnter?: (pane: DoublePane) => void;
}

interface Wait {
  until?: string[];
  timeout_ms?: number;
}

const BEFORE_TYPING =
  /^(invalid_request|empty_agent_prompt|agent_(not_found|target_ambiguous|blocked|not_ready|prompt_failed))$/;

/** `agent.prompt` after the target has been looked up. */
export async function prompt(
  herdr: HerdrDouble,
  connection: Connection,
  pane: DoublePane,
  params: { text: string; wait?: Wait },
) {
  if (params.text === '') return connection.fail('empty_agent_prompt');
  if (pane.status === 'blocked') return connection.fail('agent_blocked');
  if (!hasForeground(pane)) return connection.fail('agent_not_ready');
  const script = herdr.scripts.shift() ?? {};
  const typed = script.typed ?? (BEFORE_TYPING.test(script.error ?? '') ? 'nothing' : 'all');
  const before = pane.agentInfo();
  const startMs = performance.now();
  const entered = typed === 'nothing' ? null : type(herdr, pane, params.text, typed, script);
  if (script.silent) return;
  if (script.hangUp) return void connection.socket.destroy();
  // Errors of the wait come seconds later in herdr, so never before Enter.
  if (herdr.modern || script.error) await entered;
  if (script.error) return connection.fail(script.error);
  if (!params.wait) return connection.reply({ type: 'agent_prompted', agent: before });
  await awaitEffect(herdr, connection, pane, { ...params.wait, before, startMs });
}

export function hasForeground(pane: DoublePane) {
  return pane.kind !== null && !pane.launchPending && pane.argv[0] !== '-bash';
}

async function type(
  herdr: HerdrDouble,
  pane: DoublePane,
  text: string,
  typed: 'paste' | 'all',
  script: PromptScript,
) {
  const { process } = pane;
  herdr.typed.push({ method: 'agent.prompt', paneId: pane.paneId, text });
  pane.write(`\x1b[200~${text}\x1b[201~`);
  await sleep(ENTER_AFTER_MS);
  if (typed === 'paste' || process.killed) return;
  pane.write('\r');
  const plain = !pane.terminal && !script.error && !script.hangUp && !script.silent;
  if (script.onEnter) script.onEnter(pane);
  else if (plain && pane.kind) pane.setStatus('working');
}

async function awaitEffect(
  herdr: HerdrDouble,
  connection: Connection,
  pane: DoublePane,
  wait: Wait & { before: ReturnType<DoublePane['agentInfo']>; startMs: number },
) {
  const { before, startMs, timeout_ms: limitMs = Number.POSITIVE_INFINITY } = wait;
  const until = wait.until?.length ? wait.until : ['idle', 'done', 'blocked'];
  let stirred = before.agent_status === 'working';
  for (; connection.open; await sleep(SAMPLE_MS)) {
    if (herdr.frozen) continue;
    const elapsedMs = performance.now() - startMs;
    const released = pane.kind !== before.agent;
    stirred ||= herdr.modern
      ? pane.status === 'working' || pane.status === 'blocked'
      : pane.seq > before.state_change_seq;
    if (!herdr.panes.includes(pane) || pane.paneId !== before.pane_id) {
      return connection.fail('agent_not_running');
    }
    if (stirred && until.includes(pane.shownStatus)) {
      // A crash satisfies a wait for idle, and the reply still names the agent.
      const agent = released ? { ...before, agent_status: pane.shownStatus } : pane.agentInfo();
      return connection.reply({ type: 'agent_prompted', agent });
    }
    if (released) return connection.fail('agent_not_running');
    if (elapsedMs >= limitMs) return connection.fail('timeout');
    if (!stirred && elapsedMs >= STALL_AFTER_MS && limitMs > STALL_AFTER_MS) {
      return connection.fail('agent_prompt_stalled');
    }
  }
}
