import type { JobState } from '../protocol/state.ts';
import { Mesh } from './mesh.ts';
import { openSession } from './session.ts';
import type { MeshOptions } from './settings.ts';
import type { SubmitOptions } from './submit.ts';
import type { WaitOptions } from './waiting.ts';

export async function connect(options: MeshOptions = {}): Promise<Mesh> {
  return new Mesh(await openSession(options));
}

export async function withMesh<Result>(
  options: MeshOptions,
  work: (mesh: Mesh) => Promise<Result>,
): Promise<Result> {
  const mesh = await connect(options);
  try {
    return await work(mesh);
  } finally {
    await mesh.close();
  }
}

/** `Mesh.submit` over a connection of its own. */
export function submit(options: SubmitOptions & MeshOptions): Promise<JobState> {
  return withMesh(options, (mesh) => mesh.submit(options));
}

/** `Mesh.wait` over a connection of its own. */
export function wait(jobId: string, options: WaitOptions & MeshOptions = {}): Promise<JobState> {
  return withMesh(options, (mesh) => mesh.wait(jobId, options));
}
