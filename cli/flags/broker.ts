import { type Command, InvalidArgumentError } from 'commander';
import { wholeNumber } from './common.ts';
import type { StoreFlags } from './parts.ts';

export interface BrokerFlags extends StoreFlags {
  readonly port: number;
  readonly bind: string;
  readonly wsPort?: number;
  readonly wsOrigin?: string[];
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tlsPort?: number;
  readonly allowPlaintext?: boolean;
  readonly requireAuth?: boolean;
  readonly allowTopic?: string[];
}

export function port(text: string): number {
  if (wholeNumber(text) <= 65535) return Number(text);
  throw new InvalidArgumentError('A port is at most 65535.');
}

export const DEFAULT_TLS_PORT = 8883;

function origins(text: string, earlier: string[] = []): string[] {
  const listed = text.split(',').map((one) => {
    if (/^\s*https?:\/\/[^*]+$/i.test(one) && URL.canParse(one)) return new URL(one).origin;
    throw new InvalidArgumentError('An origin looks like https://ops.example.com:8443.');
  });
  return [...earlier, ...listed];
}

function filters(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(',').map((one) => one.trim())];
}

export function addBrokerFlags(command: Command): Command {
  return command
    .option('--port <number>', 'the MQTT port; 0 picks a free one', port, 1883)
    .option('--bind <address>', 'the address to listen on', '127.0.0.1')
    .option('--ws-port <number>', 'a port for MQTT over WebSocket; wss with --tls-cert', port)
    .option('--ws-origin <origin>', 'a web origin whose pages may connect (repeatable)', origins)
    .option('--tls-cert <file>', 'the certificate chain, in PEM')
    .option('--tls-key <file>', 'its private key, in PEM')
    .option('--tls-port <number>', `the TLS port (default: ${DEFAULT_TLS_PORT})`, port)
    .option('--allow-plaintext', 'let tokens and prompts leave this machine without TLS')
    .option(
      '--allow-topic <filter>',
      "open topics outside jobwire's to ordinary use (repeatable)",
      filters,
    )
    .option('--require-auth', 'ask for a token on loopback too');
}
