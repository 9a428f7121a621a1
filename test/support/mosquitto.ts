import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';

const USERS = ['operator', 'registry', 'bridge', 'agent', 'watcher', 'worker'] as const;
export type User = (typeof USERS)[number];

function shipped(name: string) {
  return readFileSync(new URL(`../../deploy/mosquitto/${name}`, import.meta.url), 'utf8');
}

/** The shipped config and access file, moved to a test's folder and port, with a login for each role. */
export class MosquittoFiles {
  readonly config: string;
  readonly acl: string;
  readonly #folder: string;

  constructor(folder: string, port: number) {
    mkdirSync(folder);
    this.#folder = folder;
    this.config = join(folder, 'mosquitto.conf');
    this.acl = join(folder, 'jobwire.acl');
    const config = shipped('mosquitto.conf')
      .replace('listener 1883', `listener ${port}`)
      .replace(/\/(etc|var\/lib)\/mosquitto/g, folder);
    writeFileSync(this.config, `${config}user ${userInfo().username}\n`);
    writeFileSync(this.acl, shipped('jobwire.acl'));
    for (const user of USERS) writeFileSync(join(folder, user), randomBytes(16).toString('hex'));
    const passwords = join(folder, 'jobwire.passwd');
    writeFileSync(passwords, USERS.map((user) => `${user}:${this.password(user)}\n`).join(''));
    execFileSync('mosquitto_passwd', ['-U', passwords]);
  }

  password(user: User) {
    return readFileSync(join(this.#folder, user), 'utf8');
  }

  envOf(user: User) {
    return { JOBWIRE_USERNAME: user, JOBWIRE_TOKEN_FILE: join(this.#folder, user) };
  }
}
