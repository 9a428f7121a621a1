import { EventEmitter, once } from 'node:events';
import { Mesh } from '../client/mesh.ts';
import { openSession, type Session } from '../client/session.ts';
import type { MeshOptions } from '../client/settings.ts';
import { parseJson } from '../protocol/basics.ts';
import type { Alert, JobState, Rejection } from '../protocol/state.ts';

const MAX_QUIET_MS = 1000;

interface News {
  state: [JobState];
  alerts: [Alert];
  rejected: [Rejection];
  reconnect: [];
}

/** The dashboard's one connection to the mesh, as an ordinary client. */
export class Source {
  readonly mesh: Mesh;
  readonly requests: Session['requests'];
  readonly news: EventEmitter<News> = new EventEmitter<News>().setMaxListeners(0);
  private readonly connection: Session['connection'];
  private listening: Promise<unknown> | undefined;

  private constructor(session: Session) {
    this.mesh = new Mesh(session);
    this.requests = session.requests;
    this.connection = session.connection;
    session.connection.onReconnect(() => this.news.emit('reconnect'));
  }

  static async open(options: MeshOptions): Promise<Source> {
    return new Source(await openSession(options));
  }

  /** Starts `news`, which a health check has no need of. Retained messages are left out. */
  async listen(): Promise<void> {
    const connection = this.connection;
    this.listening ??= Promise.all(
      (['state', 'alerts', 'rejected'] as const).map((kind) =>
        connection.subscribe(
          connection.topics.of(kind),
          (_topic, payload) => {
            const message = parseJson<never>(payload);
            if (message) this.news.emit(kind, message);
          },
          { qos: 1, rh: 2 },
        ),
      ),
    );
    await this.listening;
  }

  /** Resolves when a job changes, or in a second: not every step changes a state. */
  async change(): Promise<void> {
    const signal = AbortSignal.timeout(MAX_QUIET_MS);
    await once(this.news, 'state', { signal }).catch(() => undefined);
  }
}
