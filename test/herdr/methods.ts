import { basename } from 'node:path';
import type { Connection } from './connection.ts';
import type { HerdrDouble } from './double.ts';
import type { Subscription } from './events.ts';
import type { DoublePane } from './pane.ts';
import { hasForeground, prompt } from './prompt.ts';

interface Call {
  herdr: HerdrDouble;
  connection: Connection;
  method: string;
  params: any;
}

/** Gives a result, an error code, or nothing if it answers by itself. */
type Method = (call: Call) => object | string | undefined;
type PaneMethod = (pane: DoublePane, call: Call) => ReturnType<Method>;

const KEY_BYTES: Record<string, string> = {
  enter: '\r',
  esc: '\x1b',
  up: '\x1b[A',
  'ctrl+c': '\x03',
};

const onPane =
  (method: PaneMethod): Method =>
  (call) => {
    const pane = call.herdr.panes.find((one) => one.paneId === call.params.pane_id);
    return pane ? method(pane, call) : 'pane_not_found';
  };

const onAgent =
  (method: PaneMethod): Method =>
  (call) => {
    const { target } = call.params;
    const [pane, other] = call.herdr.agents.filter((one) =>
      [one.paneId, one.name].includes(target),
    );
    if (other) return 'agent_target_ambiguous';
    return pane ? method(pane, call) : 'agent_not_found';
  };

const read: PaneMethod = (pane, { params }) => ({
  type: 'pane_read',
  read: {
    ...pane.ids,
    tab_id: pane.info().tab_id,
    source: params.source,
    format: 'text',
    text: pane.terminal?.screen() ?? pane.screen,
    revision: 0,
    truncated: false,
  },
});

const sendInput: PaneMethod = (pane, { herdr, method, params: { text, keys } }) => {
  const bytes = (keys ?? []).map((key: string) => KEY_BYTES[key] ?? (key.length === 1 && key));
  if (bytes.includes(false)) return 'invalid_key';
  herdr.typed.push({ method, paneId: pane.paneId, text, keys });
  const pasted = method === 'pane.send_input' && text ? `\x1b[200~${text}\x1b[201~` : text;
  pane.write([pasted ?? '', ...bytes].join(''));
  return { type: 'ok' };
};

const processInfo: PaneMethod = (pane, { herdr }) => {
  const { pid } = pane.process;
  const { argv, cwd } = pane;
  const name = basename(argv[0] ?? '').replace(/^-/, '');
  const known = {
    shell_pid: pid,
    foreground_process_group_id: pid,
    foreground_processes: [{ pid, name, argv, cmdline: argv.join(' '), cwd }],
  };
  const process_info = { pane_id: pane.paneId, ...(herdr.showsProcesses ? known : {}) };
  return { type: 'pane_process_info', process_info };
};

const reportMetadata: PaneMethod = (pane, { herdr, params }) => {
  const { display_agent, clear_display_agent, tokens, ttl_ms } = params;
  if (!/^[A-Za-z0-9:._-]{1,80}$/.test(params.source)) return 'invalid_metadata_source';
  if (display_agent && clear_display_agent) return 'invalid_metadata_request';
  const before = pane.info();
  if (display_agent || clear_display_agent) pane.setField('display_agent', display_agent, ttl_ms);
  for (const [name, value] of Object.entries<string | null>(tokens ?? {})) {
    pane.setField(`$${name}`, value, ttl_ms);
  }
  const after = pane.info();
  if (after.display_agent !== before.display_agent) pane.announceStatus();
  if (after.revision !== before.revision) herdr.emit('pane_updated', { pane: after });
  return { type: 'ok' };
};

const subscribe: Method = ({ herdr, connection, params }) => {
  const subscriptions: Subscription[] = params.subscriptions;
  for (const [index, { type, pane_id }] of subscriptions.entries()) {
    if (type !== 'pane.agent_status_changed') continue;
    if (!pane_id) return 'invalid_request';
    if (herdr.panes.some((pane) => pane.paneId === pane_id)) continue;
    const id = herdr.modern ? connection.id : `${connection.id}:sub:${index}:probe`;
    return void connection.fail('pane_not_found', id);
  }
  connection.acknowledge({ type: 'subscription_started' });
  herdr.events.subscribe(connection, subscriptions, () => herdr.frozen);
  return undefined;
};

const versionOf = (herdr: HerdrDouble) =>
  herdr.modern ? { version: '0.9.5', protocol: 22 } : { version: '0.8.2', protocol: 20 };
const panesOf = (herdr: HerdrDouble) => herdr.panes.map((pane) => pane.info(herdr.undetected));
const agentsOf = (herdr: HerdrDouble) => herdr.agents.map((pane) => pane.agentInfo());

/** The part of herdr's API that the double serves. */
export const METHODS: Record<string, Method> = {
  ping: ({ herdr }) => ({
    type: 'pong',
    ...versionOf(herdr),
    capabilities: { live_handoff: true, detached_server_daemon: true },
  }),
  'session.snapshot': ({ herdr }) => ({
    type: 'session_snapshot',
    snapshot: {
      ...versionOf(herdr),
      workspaces: [],
      tabs: [],
      layouts: [],
      panes: panesOf(herdr),
      agents: agentsOf(herdr),
    },
  }),
  'events.subscribe': subscribe,
  'agent.list': ({ herdr }) => ({ type: 'agent_list', agents: agentsOf(herdr) }),
  'agent.get': onAgent((pane) => ({ type: 'agent_info', agent: pane.agentInfo() })),
  'agent.read': onAgent(read),
  'agent.prompt': onAgent(
    (pane, call) => void prompt(call.herdr, call.connection, pane, call.params),
  ),
  'agent.send_keys': onAgent((pane, call) =>
    hasForeground(pane) ? sendInput(pane, call) : 'agent_not_ready',
  ),
  'pane.list': ({ herdr }) => ({ type: 'pane_list', panes: panesOf(herdr) }),
  'pane.get': onPane((pane, { herdr }) => ({
    type: 'pane_info',
    pane: pane.info(herdr.undetected),
  })),
  'pane.read': onPane(read),
  'pane.process_info': onPane(processInfo),
  'pane.send_text': onPane(sendInput),
  'pane.send_keys': onPane(sendInput),
  'pane.send_input': onPane(sendInput),
  'layout.apply': ({ herdr, params: { root } }) => {
    const pane = herdr.addPane({ cwd: root.cwd, command: root.command, ...herdr.opened });
    const { workspace_id, tab_id, pane_id } = pane.info();
    const layout = {
      workspace_id,
      tab_id,
      zoomed: false,
      focused_pane_id: pane_id,
      root: { ...root, pane_id },
    };
    return { type: 'layout_apply', layout };
  },
  'pane.report_metadata': onPane(reportMetadata),
};
