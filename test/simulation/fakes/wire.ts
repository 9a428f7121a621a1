import type { Process } from '../scheduler.ts';
import { world } from '../world.ts';

/**
 * Messages that need no order: each has an id, a key or a revision. All else keeps the order of
 * its connection, as MQTT promises.
 */
const LOOSE_TO_BROKER = /\/events$|\/commands\/|\/queries\//;
const LOOSE_TO_CLIENT = /\/state$|\/orders\/|\/replies\//;

export function isLoose(topic: string, payload: Buffer, toBroker: boolean): boolean {
  return payload.length > 0 && (toBroker ? LOOSE_TO_BROKER : LOOSE_TO_CLIENT).test(topic);
}

/** One end of a connection. Packets are functions that run at the other end. */
export class End {
  isOpen = true;
  onClose: () => void = () => undefined;
  readonly #process: Process;
  readonly #name: string;
  #peer!: End;
  #severed = false;
  #lastArrivalMs = 0;
  readonly #exit = (): void => this.close();

  private constructor(process: Process, name: string) {
    this.#process = process;
    this.#name = name;
    process.onExit.add(this.#exit);
  }

  static pair(client: Process, broker: Process): [End, End] {
    const near = new End(client, `from ${client.name}`);
    const far = new End(broker, `to ${client.name}`);
    [near.#peer, far.#peer] = [far, near];
    return [near, far];
  }

  send(packet: () => void): void {
    if (!this.isOpen || this.#severed) return;
    if (world.suffers('drop: network', 1, this.#name)) this.sever();
    else this.#peer.#receive(packet, this.#delayMs());
  }

  /** A PUBLISH may come twice, and a loose one out of turn. */
  sendMessage(packet: () => void, loose: boolean): void {
    if (!this.isOpen || this.#severed) return;
    const peer = this.#peer;
    const stray = (): void =>
      void world.scheduler.after(world.random.between(1, 3000), peer.#process, () => {
        if (peer.isOpen) packet();
      });
    if (loose && world.suffers('reorder: network', 4, `one message ${this.#name}`)) stray();
    else this.send(packet);
    if (!world.suffers('duplicate: network', loose ? 10 : 2, this.#name)) return;
    if (loose) stray();
    else this.send(packet);
  }

  /** Nothing more gets through. Each end finds out by itself, sometimes only after seconds. */
  sever(): void {
    const { random } = world;
    for (const end of [this, this.#peer]) {
      end.#severed = true;
      const noticeMs = random.chance(0.2) ? random.between(500, 5000) : random.between(0, 20);
      end.#receive(() => end.close(), noticeMs);
    }
  }

  close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.#process.onExit.delete(this.#exit);
    world.scheduler.after(0, this.#process, () => this.onClose());
    if (!this.#severed) this.#peer.#receive(() => this.#peer.close(), 1);
  }

  /** A connection that hangs is overtaken by all the others. */
  #delayMs(): number {
    const hangs = world.suffers('reorder: network', 0.5, `all ${this.#name}`);
    return hangs ? world.random.between(50, 2500) : world.random.between(0, 3);
  }

  #receive(packet: () => void, delayMs: number): void {
    this.#lastArrivalMs = Math.max(this.#lastArrivalMs, world.nowMs + delayMs);
    world.scheduler.after(this.#lastArrivalMs - world.nowMs, this.#process, () => {
      if (this.isOpen) packet();
    });
  }
}
