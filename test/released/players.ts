// An operator and a bridge that speak the released protocol over plain MQTT. They use made-up
// names, so a store that they fill holds nothing of the machine that it was made on.
import { randomUUID } from 'node:crypto';
import type { MqttClient } from 'mqtt';
import type { World } from '../support/world.ts';

export const HOST = 'sample-host';
export const BRIDGE_TOKEN = 'jw_0123456789ab_sample-token-of-a-bridge';
const RUN = 'run1';
const AT = '2026-01-05T22:00:00.000Z';

class Player {
  readonly mqtt: MqttClient;
  readonly #replies = new Map<string, (reply: any) => void>();

  constructor(mqtt: MqttClient) {
    this.mqtt = mqtt;
    mqtt.subscribe(`jobwire/replies/${mqtt.options.clientId}`, { qos: 1 });
    mqtt.on('message', (topic, payload) => {
      if (!topic.startsWith('jobwire/replies/')) return;
      const reply = JSON.parse(`${payload}`);
      this.#replies.get(reply.request_id)?.(reply);
    });
  }

  send(topic: string, message: object) {
    return this.mqtt.publishAsync(`jobwire/${topic}`, JSON.stringify(message), { qos: 1 });
  }

  async request(topic: string, message: object) {
    const request_id = randomUUID();
    const reply = new Promise<any>((resolve) => this.#replies.set(request_id, resolve));
    await this.send(`${topic}/${this.mqtt.options.clientId}`, { request_id, ...message });
    return reply;
  }
}

export class Operator extends Player {
  static async of(world: World) {
    return new Operator(await world.mqtt({ username: 'operator', password: world.token }));
  }

  async command(name: string, body: object, { key = randomUUID() as string, ...more }: any = {}) {
    const origin = { host: HOST, folder: null, job_id: 'unused', ...more };
    const { error, result } = await this.request(`commands/${name}`, { key, origin, body });
    if (error) throw new Error(`${name}: ${error.code}: ${error.message}`);
    return result;
  }

  report(jobId: string, event: string, more = {}) {
    return this.send(`jobs/${jobId}/events`, { event, ...more });
  }
}

export const STAGES = ['locating', 'waiting', 'claimed', 'typed', 'started'] as const;
export type Stage = (typeof STAGES)[number];

export class Bridge extends Player {
  /** What it has typed, with the files that went with it. */
  readonly typed: { job_id: string; kind: string; text: string; inputs: string[] }[] = [];
  readonly orders = new Map<string, any>();
  /** How far it takes each job. */
  stopsAt = (_jobId: string): Stage => 'started';
  onStart = (_order: any): unknown => undefined;
  readonly #handled = new Set<string>();

  static async of(world: World) {
    const login = { clientId: `jobwire-bridge-${HOST}`, username: HOST, password: BRIDGE_TOKEN };
    return new Bridge(await world.mqtt(login));
  }

  async start(world: World) {
    const status = { online: true, connection_id: randomUUID(), run: RUN, started_at: AT };
    const beat = () => this.send(`bridges/${HOST}/status`, { ...status, host: HOST });
    await beat();
    const timer = setInterval(() => void beat().catch(() => {}), 2000);
    world.defer(() => clearInterval(timer));
    this.mqtt.on('message', (topic, payload) => {
      if (topic.includes('/orders/') && payload.length > 0)
        void this.#obey(JSON.parse(`${payload}`)).catch((error) => {
          if (this.mqtt.connected && !this.mqtt.disconnecting) throw error;
        });
    });
    await this.mqtt.subscribeAsync(`jobwire/bridges/${HOST}/orders/+`, { qos: 1 });
  }

  observe(job_id: string, seen: object) {
    const { attempt, revision } = this.orders.get(job_id);
    const items = [{ job_id, attempt, revision, ...seen }];
    return this.send(`bridges/${HOST}/observations`, { run: RUN, items });
  }

  look(jobId: string, condition: string) {
    const ready = condition === 'ready';
    return this.observe(jobId, {
      ...{ kind: 'look', agent: 'codex', condition, why: `It is ${condition}.`, life: null },
      ...{ typeable: ready, at_prompt: ready, progress: false, reset_at_ms: null },
    });
  }

  showAgent(name: string, ready: boolean) {
    return this.send(`agents/${name}-pane/liveness`, {
      ...{ agent_id: `${name}-pane`, target: `tmux:${name}`, pane: `pane of tmux:${name}` },
      ...{ bridge: HOST, kind: 'codex', status: ready ? 'idle' : 'working', ready, job_id: null },
      ...{ evidence: 'prompt', observed_at: AT, expires_at: AT },
    });
  }

  #isNew(...what: unknown[]) {
    return this.#handled.size < this.#handled.add(what.join(' ')).size;
  }

  async #obey(order: any) {
    const { job_id, attempt, task, typing } = order;
    this.orders.set(job_id, order);
    const goesPast = (stage: Stage) => STAGES.indexOf(this.stopsAt(job_id)) > STAGES.indexOf(stage);
    if (task === 'locate' && goesPast('locating')) {
      const pane = `pane of ${order.target}`;
      await this.observe(job_id, { kind: 'located', pane, workdir: '/sample/repo' });
    } else if (task !== 'watch') {
      return;
    } else if (order.probe) {
      await this.look(job_id, 'ready');
    } else if (typing) {
      if (goesPast('claimed') && this.#isNew(job_id, attempt, typing.id)) await this.#type(order);
    } else if (order.unconfirmed) {
      if (!goesPast('typed') || !this.#isNew(job_id, attempt)) return;
      await this.observe(job_id, { kind: 'confirmed', by: 'working' });
      await this.onStart(order);
    } else if (order.status === 'pending') {
      await this.look(job_id, goesPast('waiting') ? 'ready' : 'busy');
    }
  }

  async #type({ job_id, typing }: any) {
    const claim = (input?: number) =>
      this.request('queries/claim', { body: { job_id, typing: typing.id, run: RUN, input } });
    const { result } = await claim();
    if (!result) return;
    const files = await Promise.all(result.inputs.map((_: string, at: number) => claim(at)));
    const inputs = files.map((file) => file.result.text);
    this.typed.push({ job_id, kind: typing.kind, text: result.text, inputs });
    await this.observe(job_id, { kind: 'typed', typing: typing.id, outcome: 'sent' });
  }
}
