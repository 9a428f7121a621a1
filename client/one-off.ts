import type { JobState } from '../protocol/state.ts';
import { Mesh, type SubmitOptions } from './mesh.ts';
import type { MeshOptions } from './settings.ts';
import type { WaitOptions } from './waiting.ts';

export function connect(options: MeshOptions = {}): Promise<Mesh> {
  return Mesh.connect(options);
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
