import type { Logger } from 'pino';
import { parseTrusted } from '../../client/requests.ts';
import type { Link } from '../../protocol/link.ts';
import type { JobState } from '../../protocol/state.ts';
import type { Topics } from '../../protocol/topics.ts';

/** With this much of the log unread, lines are left out. */
const MAX_UNREAD_BYTES = 1024 * 1024;

/** Logs each change of a job's status, and none of its text. Call it before the registry starts. */
export async function logStatusChanges(link: Link, topics: Topics, log: Logger): Promise<void> {
  if (!log.isLevelEnabled('info')) return;
  const startedAt = new Date().toISOString();
  /** By topic, for as long as the state is retained. */
  const known = new Map<string, string>();
  await link.subscribe(topics.of('state'), (topic, payload) => {
    const state = parseTrusted<JobState>(payload);
    if (!state) {
      known.delete(topic);
      return;
    }
    const { job_id, attempt, status, reason, final, late } = state;
    const standing = `${attempt} ${status} ${reason} ${final}`;
    // Every state is published again at a start.
    const restored = !known.has(topic) && state.updated_at < startedAt;
    const isRead = process.stderr.writableLength < MAX_UNREAD_BYTES;
    if (isRead && !restored && known.get(topic) !== standing) {
      log.info({ job_id, attempt, status, reason, final, late }, 'job status');
    }
    known.set(topic, standing);
  });
}
