import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { errnoOf, JobwireError, messageOf } from '../protocol/errors.ts';
import type { App, AppOptions } from './app.ts';

const HOST = '127.0.0.1';
const MAX_CONNECTIONS = 256;

/** Holds the port. All else is loaded by the first request, so an unwatched mesh pays nothing. */
export class DashboardServer {
  private readonly server: Server;
  private app: Promise<App> | undefined;

  constructor(options: AppOptions) {
    this.server = createServer((request, response) => {
      this.app ??= import('./app.ts').then(({ createApp }) => createApp(options));
      this.app
        .then((app) => app.handle(request, response))
        .catch((error: unknown) => {
          options.onError(messageOf(error));
          response.destroy();
        });
    });
    this.server.maxConnections = MAX_CONNECTIONS;
  }

  /** Takes the first of these ports that can be had, and gives it. */
  async listen(ports: readonly number[]): Promise<number> {
    let why: unknown;
    for (const port of ports) {
      try {
        await once(this.server.listen(port, HOST), 'listening');
        return this.port;
      } catch (error) {
        why = error;
      }
    }
    throw new JobwireError(
      'PORT_BUSY',
      `The dashboard cannot listen on port ${ports.at(-1)} (${errnoOf(why)}). Give another --http-port, or leave it out.`,
    );
  }

  get url(): string {
    return `http://${HOST}:${this.port}`;
  }

  private get port(): number {
    return (this.server.address() as AddressInfo).port;
  }

  async close(): Promise<void> {
    this.server.close();
    this.server.closeAllConnections();
    await (await this.app?.catch(() => undefined))?.close();
  }
}
