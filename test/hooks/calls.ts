import { withNote } from '../../agents-bridge/note.ts';
import type { World } from '../support/world.ts';

/** Calls the hook as an agent does, in one of its conversations. */
export function hookOf(world: World, agent: string, session_id: string, env = {}) {
  return (hook_event_name: string, more = {}) =>
    world.spawn([...world.bin, 'hook', agent], {
      input: JSON.stringify({ session_id, hook_event_name, ...more }),
      env: { JOBWIRE_URL: undefined, ...env },
      cwd: '/',
    }).done;
}

export function promptOf(world: World, jobId: string) {
  return withNote('Do it', {
    argv: world.bin,
    url: world.url,
    prefix: 'jobwire',
    jobId,
    attempt: 1,
    workdir: world.workdir,
  });
}
