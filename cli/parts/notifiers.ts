import { connect } from '../../client/one-off.ts';
import { homeOf, type MeshOptions } from '../../client/settings.ts';
import { readTextFile } from '../../client/text-file.ts';
import { Destination } from '../../notify/destination.ts';
import { Notifier } from '../../notify/notifier.ts';
import { ProgressFiles } from '../../notify/progress.ts';
import type { NotifyFlags } from '../flags/notify.ts';
import type { Lifetime } from './lifetime.ts';

const MAX_FILE_BYTES = 64 * 1024;

/** Reads the addresses, and takes them out of what `ps` and child processes see. */
export async function destinationsOf({
  notify = [],
  notifyFile = [],
}: Omit<NotifyFlags, 'notifyDelay'>): Promise<Destination[]> {
  const words = process.argv.slice(2);
  const shown = words.map((word) => notify.reduce((rest, url) => rest.replace(url, '*'), word));
  if (shown.join() !== words.join()) process.title = ['jobwire', ...shown].join(' ');
  delete process.env.JOBWIRE_NOTIFY;
  delete process.env.JOBWIRE_NOTIFY_FILE;
  const texts = await Promise.all(
    notifyFile.map((path) => readTextFile(path, '--notify-file', MAX_FILE_BYTES, 'Shorten it.')),
  );
  const addresses = [...notify, ...texts].flatMap(
    (text) => text.replace(/^\s*#.*$/gm, '').match(/\S+/g) ?? [],
  );
  const destinations = addresses.map((address) => new Destination(address));
  return [...new Map(destinations.map((one) => [one.id, one])).values()];
}

export async function startNotifiers(
  destinations: readonly Destination[],
  delayMs: number,
  options: MeshOptions,
  life: Lifetime,
): Promise<void> {
  const files = new ProgressFiles(homeOf({}));
  // An address that comes back later is not told of all that happened without it.
  for (const id of files.ids()) if (!destinations.some((one) => one.id === id)) files.remove(id);
  if (destinations.length === 0) return;
  const mesh = await connect(options);
  const stop = new AbortController();
  const runs = destinations.map((one) =>
    new Notifier(one, { mesh, files, delayMs, log: life.log, signal: stop.signal }).run(),
  );
  life.onClose(async () => {
    stop.abort();
    await Promise.all(runs);
    await mesh.close();
  });
}
