import type { Mesh } from '../client/mesh.ts';
import { EMIT, GROUP, refuseUnknown, SUBMIT, WAIT } from './option-names.ts';

/** Where among its arguments a method's options are, and their names. */
type Signature = readonly [position: number, ...names: string[]];
type Signatures<Owner> = {
  readonly [Name in keyof Owner]: Owner[Name] extends (...args: never[]) => unknown
    ? Signature
    : Signatures<Owner[Name]>;
};
type Table = { readonly [name: string]: Signature | Table };

const MESH: Signatures<Mesh> = {
  submit: [0, ...SUBMIT],
  emit: [0, ...EMIT],
  wait: [1, ...WAIT],
  waitUntil: [2],
  status: [1],
  list: [0, 'group', 'status'],
  history: [1],
  alerts: [0, 'after', 'sinceMs'],
  approvals: [0],
  approve: [1, 'reason'],
  deny: [1, 'reason'],
  logs: [1, 'after', 'follow'],
  output: [1, 'attempt'],
  checkOutput: [1, 'attempt'],
  clean: [1, 'force'],
  followOutput: [1],
  task: [1],
  retry: [1, 'message', 'revision'],
  cancel: [1, 'detail', 'interrupt', 'by', 'revision'],
  resolve: [2, 'detail'],
  agents: [0],
  bridges: [0],
  inspect: [1, 'agent'],
  hold: [1],
  resume: [1],
  close: [0],
  groups: {
    jobs: [1],
    submit: [3, ...GROUP, 'ifNew'],
    wait: [1, ...WAIT, 'onEnd'],
    cancel: [1, 'detail', 'interrupt'],
    retry: [1, 'message'],
    resume: [1, ...GROUP],
  },
  members: {
    register: [1, 'role', 'session'],
    start: [1, 'agent', 'count', 'role', 'bridge', 'workdir'],
    stop: [1],
    heartbeat: [1],
    unregister: [1],
  },
  reservations: {
    reserve: [1, 'as', 'cwd', 'ttlMs', 'takeoverStale'],
    release: [1, 'as', 'cwd'],
    list: [0, 'patient'],
  },
  signals: {
    send: [0, 'as', 'to', 'type', 'detail', 'data', 'jobId'],
    inbox: [1, 'patient'],
    ack: [1, 'as'],
  },
  tokens: {
    create: [0, 'role', 'name', 'jobId', 'panes', 'project'],
    list: [0, 'patient'],
    revoke: [1],
  },
};
/** These give no promise that could be rejected. */
const ITERATED = ['mesh.list', 'mesh.alerts', 'mesh.logs', 'mesh.followOutput'];

function strict<Owner extends object>(owner: Owner, table: Table, path: string): Owner {
  const members = Object.entries(table).map(([name, signature]) => {
    const member = Reflect.get(owner, name) as (...args: unknown[]) => unknown;
    const call = `${path}.${name}`;
    if (!Array.isArray(signature)) return [name, strict(member, signature as Table, call)];
    const [position, ...names] = signature;
    const checked = (...args: unknown[]): unknown => {
      refuseUnknown(call, args[position], names);
      return member.apply(owner, args);
    };
    return [
      name,
      ITERATED.includes(call)
        ? checked
        : async (...args: unknown[]): Promise<unknown> => checked(...args),
    ];
  });
  return Object.fromEntries(members);
}

/** The mesh as a program gets it: each method refuses an option that it does not know. */
export function strictMesh(mesh: Mesh): Mesh {
  return strict(mesh, MESH, 'mesh');
}
