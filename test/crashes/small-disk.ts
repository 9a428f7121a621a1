import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { World } from '../support/world.ts';

const MOUNT = ['unshare', '--mount', 'sh', '-c'];
const CAN_MOUNT =
  spawnSync('unshare', ['--mount', 'mount', '-t', 'tmpfs', 'none', tmpdir()]).status === 0;

export function needsMount(skip: (when: boolean, why: string) => void) {
  if (!CAN_MOUNT) console.warn('Skipped: a full disk, as mounting a tmpfs needs Linux and root.');
  skip(!CAN_MOUNT, 'mounting a tmpfs needs Linux and root');
}

/** A tmpfs over `folder`, in a mount namespace that ends with the test's processes. */
export async function smallDisk(world: World, folder: string) {
  mkdirSync(folder, { recursive: true });
  const script = 'mount -t tmpfs -o size=8m none "$0" && echo ready && exec sleep 600';
  const { pid } = (await world.spawn([...MOUNT, script, folder]).ready()).child;
  const path = `/proc/${pid}/root${folder}`;
  const ballast = join(path, 'ballast');
  return {
    /** The folder, for this process. */
    path,
    /** Put before a command that is to see the disk. */
    enter: ['nsenter', '--mount', `--target=${pid}`],
    fill(leftBytes = 0) {
      const { bavail, bsize } = statfsSync(path);
      // Others may write meanwhile, and so fill the last of it first.
      try {
        writeFileSync(ballast, Buffer.alloc(bavail * bsize - leftBytes));
      } catch (error) {
        if (error.code !== 'ENOSPC') throw error;
      }
    },
    free: () => rmSync(ballast),
  };
}

/** JOBWIRE_HOME on a small disk. Clients find the token under the mount, where it is put too. */
export async function smallHome(world: World) {
  const disk = await smallDisk(world, world.home);
  for (const home of [world.home, disk.path]) {
    writeFileSync(join(home, 'operator-token'), 'a-token-for-both-sides', { mode: 0o600 });
  }
  return { ...disk, start: (...args) => world.spawn([...disk.enter, ...world.bin, ...args]) };
}
