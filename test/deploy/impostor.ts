import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import mqttPacket from 'mqtt-packet';
import { PROOF_USER } from '../../protocol/credentials.ts';
import type { World } from '../support/world.ts';

/** A broker that accepts everyone and delivers nothing. Gives the list of the logins that it was shown. */
export async function impostor(world: World, port: number, fakesProof: boolean) {
  const logins: { clientId: string; username?: string; password?: string }[] = [];
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    let protocolVersion = 4;
    const send = (packet: any) => socket.write(mqttPacket.generate(packet, { protocolVersion }));
    const parser = mqttPacket.parser().on('packet', (packet) => {
      if (packet.cmd === 'pingreq') send({ cmd: 'pingresp' });
      if (packet.cmd === 'subscribe') {
        const granted = packet.subscriptions.map(() => 0);
        send({ cmd: 'suback', messageId: packet.messageId, granted });
      }
      if (packet.cmd === 'publish')
        send({ cmd: 'puback', messageId: packet.messageId, reasonCode: 0 });
      if (packet.cmd !== 'connect') return;
      const { clientId, username, password } = packet;
      logins.push({ clientId, username, password: password?.toString() });
      protocolVersion = packet.protocolVersion;
      send({ cmd: 'connack', returnCode: 0, reasonCode: 0 });
      if (fakesProof && username === PROOF_USER)
        send({ cmd: 'publish', topic: PROOF_USER, payload: '0'.repeat(64) });
    });
    sockets.add(socket.on('data', (chunk) => parser.parse(chunk)).on('error', () => {}));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  world.defer(() => [server.close(), ...[...sockets].map((socket) => socket.destroy())]);
  return logins;
}
