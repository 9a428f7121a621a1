import { type AskOptions, ask as askPerson, type Verdict } from '../client/ask.ts';
import type { Mesh } from '../client/mesh.ts';
import { connect as connectMesh, withMesh } from '../client/one-off.ts';
import { type EmitOptions, type Emitted, emit as emitReport } from '../client/reports/emit.ts';
import type { MeshOptions } from '../client/settings.ts';
import type { SubmitOptions } from '../client/submit.ts';
import type { WaitOptions } from '../client/waiting.ts';
import type { JobState } from '../protocol/state.ts';
import { ASK, EMIT, refuseUnknown, SUBMIT, WAIT } from './option-names.ts';
import { strictMesh } from './strict-mesh.ts';

export async function connect(options: MeshOptions = {}): Promise<Mesh> {
  refuseUnknown('connect', options, []);
  return strictMesh(await connectMesh(options));
}

/** `Mesh.submit` over a connection of its own. */
export async function submit(options: SubmitOptions & MeshOptions): Promise<JobState> {
  refuseUnknown('submit', options, SUBMIT);
  return withMesh(options, (mesh) => mesh.submit(options));
}

/** `Mesh.wait` over a connection of its own. */
export async function wait(
  jobId: string,
  options: WaitOptions & MeshOptions = {},
): Promise<JobState> {
  refuseUnknown('wait', options, WAIT);
  return withMesh(options, (mesh) => mesh.wait(jobId, options));
}

/** Reports on a job, through its spool if the mesh is away. */
export async function emit(options: EmitOptions & MeshOptions): Promise<Emitted> {
  refuseUnknown('emit', options, EMIT);
  return emitReport(options);
}

/** Asks a person, and waits for the decision. */
export async function ask(options: AskOptions): Promise<Verdict> {
  refuseUnknown('ask', options, ASK);
  return askPerson(options);
}
