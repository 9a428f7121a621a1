import { Mesh } from './mesh.ts';
import { openSession } from './session.ts';
import type { MeshOptions } from './settings.ts';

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
