import { Bridge } from '../../agents-bridge/bridge.ts';
import type { Readers } from '../../agents-bridge/pane-watch.ts';
import { createTmux } from '../../agents-bridge/tmux/index.ts';
import { print } from '../printing.ts';
import { SELF } from '../self.ts';
import type { BridgeFlags } from './flags.ts';
import { Lifetime } from './lifetime.ts';

const NO_PROFILES: Readers = {
  kinds: [],
  problems: [],
  get: () => undefined,
  detect: () => undefined,
};

export function runBridge(flags: BridgeFlags & { broker?: string }): Promise<void> {
  return Lifetime.run(flags, 'bridge', async (life) => {
    const { log } = life;
    const { name, prefix, broker } = flags;
    const multiplexers = [createTmux({ sockets: flags.tmuxSocket ?? [], log })];
    const mesh = { url: broker, prefix };
    life.supervise(
      await Bridge.start({ name, mesh, multiplexers, readers: () => NO_PROFILES, argv: SELF, log }),
    );
    print(`jobwire bridge ${name} ready`);
  });
}
