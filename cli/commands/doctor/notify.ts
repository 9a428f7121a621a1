import { existsSync } from 'node:fs';
import { homeOf } from '../../../client/settings.ts';
import type { Destination } from '../../../notify/destination.ts';
import { ProgressFiles } from '../../../notify/progress.ts';
import { destinationsOf } from '../../parts/notifiers.ts';
import { secretPaths } from '../service/launch.ts';
import { type Finding, finding } from './finding.ts';

const TEST = {
  title: 'jobwire: a test',
  jobs: [],
  groups: [{ group: 'test', why: 'This address works.', command: 'jobwire doctor --notify' }],
};
const FIX = 'Check the address, and that this host can reach it.';

async function test(destination: Destination): Promise<Finding> {
  const unsent = await destination.send(TEST);
  return unsent
    ? finding('broken', `${destination.name} did not take a test message (${unsent.why}).`, FIX)
    : finding('ok', `${destination.name} took a test message.`);
}

function lastMessages(): Finding[] {
  const files = new ProgressFiles(homeOf({}));
  const all = files.ids().flatMap((id) => files.read(id) ?? []);
  if (all.length === 0)
    return [
      finding(
        'unused',
        'Nobody is notified.',
        'To be told what needs you, use "jobwire up --notify URL".',
      ),
    ];
  return all.map(({ service, problem }) =>
    problem
      ? finding('warning', `A message for ${service} is waiting (${problem}).`, FIX)
      : finding('ok', `No message for ${service} has been held up.`),
  );
}

export async function checkNotify({ notify }: { notify?: string | true }): Promise<Finding[]> {
  if (notify === undefined) return lastMessages();
  const { JOBWIRE_NOTIFY, JOBWIRE_NOTIFY_FILE } = process.env;
  const known = {
    notify: [JOBWIRE_NOTIFY || []].flat(),
    notifyFile: [JOBWIRE_NOTIFY_FILE || [], [secretPaths().notify].filter(existsSync)].flat(),
  };
  const destinations = await destinationsOf(notify === true ? known : { notify: [notify] });
  if (destinations.length === 0)
    return [
      finding(
        'broken',
        'No address to notify is known.',
        'Give --notify a URL, or set JOBWIRE_NOTIFY.',
      ),
    ];
  return Promise.all(destinations.map(test));
}
