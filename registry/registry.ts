import { JobwireError, messageOf } from '../protocol/errors.ts';
import { Wakeup } from '../protocol/wakeup.ts';
import { QueryDesk } from './query-desk.ts';
import { Writer, type WriterParts } from './writer.ts';

const TICK_MS = 100;

/** Keeps a writer turning, and replaces it when the store has failed it. */
export class Registry {
  /** Resolves after `stop`. Rejects if another registry takes the store. */
  readonly finished: Promise<void>;
  readonly #parts: WriterParts;
  readonly #desk: QueryDesk;
  readonly #wakeup = new Wakeup();
  #writer: Writer | undefined;
  #stopped = false;
  #failing = false;

  private constructor(parts: WriterParts, writer: Writer) {
    this.#parts = parts;
    this.#writer = writer;
    this.#desk = new QueryDesk(parts.store, parts.link, parts.topics);
    parts.store.onAppend(() => this.#wakeup.ring());
    parts.link.onReconnect(() => this.#writer?.republish());
    this.finished = this.#run();
  }

  /** Resolves once the journal is read and the retained messages are on their way. */
  static async start(parts: WriterParts): Promise<Registry> {
    const writer = await Writer.begin(parts);
    while (!(await writer.turn()));
    const registry = new Registry(parts, writer);
    await registry.#desk.open(() => registry.#wakeup.ring());
    return registry;
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#wakeup.ring();
    await this.finished.catch(() => undefined);
  }

  async #run(): Promise<void> {
    while (!this.#stopped) {
      await this.#wakeup.sleep(TICK_MS);
      try {
        await this.#turn();
      } catch (error) {
        const refused = error instanceof JobwireError && error.code === 'STORE_BUSY';
        if (refused && !this.#writer) throw error;
        if (!this.#failing) {
          this.#parts.log.error(
            { cause: messageOf(error) },
            'the store failed; verdicts wait for it',
          );
        }
        this.#failing = true;
        this.#writer = undefined;
      }
    }
  }

  async #turn(): Promise<void> {
    // A new epoch also fences off a commit of the old writer that is still on its way.
    this.#writer ??= await Writer.begin(this.#parts);
    const asked = this.#desk.waitingCount;
    if (await this.#writer.turn()) this.#desk.answerFirst(asked);
    else this.#wakeup.ring();
    if (this.#failing) this.#parts.log.info('the store is back');
    this.#failing = false;
  }
}
