import { Requests } from './requests.ts';
import { Connection, type ConnectionOptions } from './transport/connection.ts';
import { Waiting } from './waiting.ts';

/** What a `Mesh` is made of, for the parts of jobwire that need more than its methods. */
export interface Session {
  readonly connection: Connection;
  readonly requests: Requests;
  readonly waiting: Waiting;
}

export async function openSession(options: ConnectionOptions): Promise<Session> {
  const connection = await Connection.open(options);
  const requests = new Requests(connection);
  return { connection, requests, waiting: new Waiting(connection, requests) };
}
