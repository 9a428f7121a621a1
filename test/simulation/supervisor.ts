import { messageOf } from '../../protocol/errors.ts';
import { type Host, Process } from './scheduler.ts';
import { world } from './world.ts';

export type RoleName = 'broker' | 'registry' | 'mesh' | 'bridge' | 'worker' | 'client';

export interface Role {
  readonly kind: RoleName;
  readonly name: string;
  readonly host: Host;
  /** The process ends when this resolves, and is started again if it rejects. */
  main(): Promise<void>;
}

const RETRY_MS = 250;
const BUGS = [TypeError, RangeError, ReferenceError, SyntaxError];

/** Starts processes, and starts them again when they fail or crash. */
export class Supervisor {
  readonly running = new Map<Process, Role>();
  /** Those that are yet to start count too. */
  readonly #unfinished: Role[] = [];
  readonly #starts = new Map<string, number>();

  count(kind: RoleName): number {
    return this.#unfinished.filter((role) => role.kind === kind).length;
  }

  start(role: Role, delayMs = 0): void {
    this.#unfinished.push(role);
    world.later(delayMs, () => {
      this.#starts.set(role.name, (this.#starts.get(role.name) ?? 0) + 1);
      const process = new Process(`${role.name}#${this.#starts.get(role.name)}`, role.host);
      this.running.set(process, role);
      world.scheduler.after(0, process, () => void this.#run(process, role));
    });
  }

  /** Without `restartMs` it stays down. */
  end(process: Process, restartMs?: number): void {
    const role = this.running.get(process);
    if (!role) return;
    this.running.delete(process);
    this.#unfinished.splice(this.#unfinished.indexOf(role), 1);
    world.scheduler.kill(process);
    if (restartMs !== undefined) this.start(role, restartMs);
  }

  async #run(process: Process, role: Role): Promise<void> {
    world.trace?.('starts');
    try {
      await role.main();
      this.end(process);
    } catch (error) {
      if (process.state === 'dead') return;
      if (BUGS.some((bug) => error instanceof bug)) world.violate('no-exception', error.stack);
      world.trace?.(`exits: ${messageOf(error)}`);
      this.end(process, RETRY_MS);
    }
  }
}
