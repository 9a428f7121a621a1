import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { JobState } from '../protocol/state.ts';
import { isOpen, STATUSES } from '../protocol/statuses.ts';
import { sumUsage } from '../protocol/usage.ts';
import { openRequestsOf } from '../views/fleet.ts';
import type { JobCache } from './job-cache.ts';
import type { Source } from './source.ts';

const DURATION_BUCKETS_S = [1, 10, 30, 60, 300, 900, 1800, 3600, 14_400, 43_200];
const AGENT_STATUSES = ['working', 'idle', 'blocked', 'gone', 'unknown'] as const;

function countNews(registers: Registry[], source: Source, cache: JobCache): void {
  const counter = (name: string, help: string, label: string): Counter =>
    new Counter({ name: `jobwire_${name}_total`, help, labelNames: [label], registers });
  const changes = counter('status_changes', 'Jobs that reached a status', 'status');
  const alerts = counter('alerts', 'Alerts raised', 'kind');
  const rejections = counter('rejections', 'Messages that were not accepted', 'code');
  const duration = new Histogram({
    name: 'jobwire_job_duration_seconds',
    help: 'From the start of a job to its result',
    buckets: DURATION_BUCKETS_S,
    registers,
  });
  for (const status of STATUSES) changes.inc({ status }, 0);
  source.news.on('alerts', ({ kind }) => alerts.inc({ kind }));
  source.news.on('rejected', ({ code }) => rejections.inc({ code }));
  cache.moves.on('move', ({ status, started_at, ended_at }) => {
    changes.inc({ status });
    if (!started_at || !ended_at || (status !== 'completed' && status !== 'error')) return;
    duration.observe((Date.parse(ended_at) - Date.parse(started_at)) / 1000);
  });
}

/** Gives what answers a scrape. No label holds anything that a user or an agent wrote. */
export function createMetrics(source: Source, cache: JobCache): () => Promise<Registry> {
  const register = new Registry();
  const registers = [register];
  collectDefaultMetrics({ register });
  // Prometheus keeps "_total" for counters. Without a type these gauges pass, under the same names.
  for (const what of ['handles', 'requests', 'resources'])
    Object.assign(register.getSingleMetric(`nodejs_active_${what}_total`) ?? {}, {
      type: 'untyped',
    });
  countNews(registers, source, cache);
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new Gauge({ name: `jobwire_${name}`, help, labelNames, registers });
  const jobs = gauge('jobs', 'Recent jobs', 'status');
  const late = gauge('jobs_late', 'Recent jobs whose result replaced a provisional status');
  const stalled = gauge('jobs_stalled', 'Open jobs without real progress');
  const approvals = gauge('approvals_open', 'Requests that wait for a person');
  const agents = gauge('agents', 'Agents that are seen or registered', 'status');
  const tokens = gauge('tokens', 'Tokens that recent jobs have reported', 'direction');
  const cost = gauge('cost_usd', 'The cost that recent jobs have reported');

  return async () => {
    const seen = await source.mesh.agents();
    const rows = [...(await cache.all()).values()];
    const count = (wanted: (row: JobState) => boolean): number => rows.filter(wanted).length;
    for (const status of STATUSES) jobs.labels(status).set(count((row) => row.status === status));
    for (const status of AGENT_STATUSES) {
      agents.labels(status).set(seen.filter((agent) => agent.status === status).length);
    }
    late.set(count((row) => row.late));
    stalled.set(count((row) => row.stalled && isOpen(row.status)));
    approvals.set(rows.flatMap(openRequestsOf).length);
    const usage = sumUsage(rows.map((row) => row.usage));
    tokens.labels('input').set(usage?.input_tokens ?? 0);
    tokens.labels('output').set(usage?.output_tokens ?? 0);
    cost.set(usage?.cost_usd ?? 0);
    return register;
  };
}
