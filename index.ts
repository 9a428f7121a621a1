export type { StreamEvent } from './agents-bridge/headless/decoders/events.ts';
export { createDecoder } from './agents-bridge/headless/decoders/index.ts';
export {
  type GuardOptions,
  guardStream,
  StreamStalledError,
} from './agents-bridge/headless/stall-guard.ts';
export type { AskOptions, Verdict } from './client/ask.ts';
export type { OutputEvent } from './client/follow-output.ts';
export type { GroupOptions, RetryOptions } from './client/groups.ts';
export type { Abortable, Mesh } from './client/mesh.ts';
export type { EmitOptions, Emitted } from './client/reports/emit.ts';
export type { CommandOptions } from './client/requests.ts';
export type { MeshOptions } from './client/settings.ts';
export type { SubmitOptions } from './client/submit.ts';
export type { WaitOptions } from './client/waiting.ts';
export { ask, connect, emit, submit, wait } from './library/calls.ts';
export {
  explain,
  type Planned,
  type PlanOptions,
  plan,
  type ReportOptions,
  report,
} from './library/night.ts';
export type { ReportEvent } from './protocol/basics.ts';
export type { Inspection, Liveness } from './protocol/bridge.ts';
export { type ErrorCode, JobwireError } from './protocol/errors.ts';
export type { AgentSpec } from './protocol/launches.ts';
export type { LimitOptions } from './protocol/limits.ts';
export type { Output, Task } from './protocol/queries.ts';
export type { Report } from './protocol/report.ts';
export type { Alert, Approval, Evidence, HistoryEntry, JobState } from './protocol/state.ts';
export { exitStatusOf, isOpen, isProvisional, type Status } from './protocol/statuses.ts';
export type { AgentInfo, Reservation, Signal } from './protocol/team.ts';
export type { Usage } from './protocol/usage.ts';
export type { Explanation } from './views/explanation.ts';
export type { Summary } from './views/summary.ts';
