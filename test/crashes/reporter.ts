import { setTimeout as sleep } from 'node:timers/promises';
import type { World } from '../support/world.ts';

/** A stock MQTT client. A report resolves on its PUBACK, and is sent again until then. */
export async function reporter(world: World) {
  const client = await world.mqtt({ reconnectPeriod: 150 });
  return async (jobId: string, report: object) => {
    const send = () =>
      client.publishAsync(`jobwire/jobs/${jobId}/events`, JSON.stringify(report), { qos: 1 });
    // mqtt.js gives up on what it was handed while it was sending older messages again.
    while (!(await send().catch(() => undefined))) {
      if (client.disconnecting || client.disconnected) return new Promise<never>(() => {});
      await sleep(150);
    }
  };
}

export type Reporter = Awaited<ReturnType<typeof reporter>>;
