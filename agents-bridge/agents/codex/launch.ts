import { createHash } from 'node:crypto';
import type { Handler } from '../../hooks/entries.ts';
import { missingHooks } from '../../hooks/for-one-launch.ts';
import type { Prepare } from '../agent.ts';

/** A JSON string is also a TOML string. */
const quoted = JSON.stringify;

/** Codex runs a hook only if its digest is on record, and else opens a dialog to review it. */
function trustEntry([event, { command, timeout, type }]: [string, Handler]): string {
  const event_name = event.replace(/\B[A-Z]/g, '_$&').toLowerCase();
  const hook = JSON.stringify({ event_name, hooks: [{ async: false, command, timeout, type }] });
  const digest = createHash('sha256').update(hook).digest('hex');
  return `${quoted(`/<session-flags>/config.toml:${event_name}:0:0`)}={trusted_hash="sha256:${digest}"}`;
}

export const prepare: Prepare = async (request) => {
  const { args, conversation, workdir } = request;
  const resume = conversation ? ['resume', conversation] : [];
  const trust = ['-c', `projects={${quoted(workdir)}={trust_level="trusted"}}`];
  if (request.headless)
    return { args: ['exec', ...args, ...trust, '--json', '--skip-git-repo-check', ...resume, '-'] };
  const hooks = await missingHooks('codex', request);
  const settings = [
    ...hooks.map(
      ([event, { command, timeout }]) =>
        `hooks.${event}=[{hooks=[{type="command",command=${quoted(command)},timeout=${timeout}}]}]`,
    ),
    `hooks.state={${hooks.map(trustEntry).join(',')}}`,
  ];
  // A daemon would outlive the launch, and run its tools with the variables of another.
  return {
    args: [
      ...resume,
      ...args,
      '--no-daemon',
      ...trust,
      ...settings.flatMap((setting) => ['-c', setting]),
    ],
  };
};
