import type { Rejection } from '../../protocol/state.ts';
import type { DisconnectCause } from '../peer.ts';

/** The reason codes of MQTT 5 that this broker gives. */
export const REASON = {
  success: 0x00,
  noSubscriptionExisted: 0x11,
  unspecified: 0x80,
  malformed: 0x81,
  protocolError: 0x82,
  badClientId: 0x85,
  notAuthorized: 0x87,
  serverUnavailable: 0x88,
  serverBusy: 0x89,
  shuttingDown: 0x8b,
  badAuthenticationMethod: 0x8c,
  keepAliveTimeout: 0x8d,
  takenOver: 0x8e,
  badFilter: 0x8f,
  badTopic: 0x90,
  receiveMaximumExceeded: 0x93,
  badTopicAlias: 0x94,
  packetTooLarge: 0x95,
  quotaExceeded: 0x97,
  badPayload: 0x99,
} as const;

export const OF_CAUSE: Record<DisconnectCause, number> = {
  not_authorized: REASON.notAuthorized,
  bad_client_id: REASON.badClientId,
  bad_login_method: REASON.badAuthenticationMethod,
  bad_topic: REASON.badTopic,
  bad_alias: REASON.badTopicAlias,
  protocol_error: REASON.protocolError,
  too_many_unreleased: REASON.receiveMaximumExceeded,
  unavailable: REASON.serverUnavailable,
  over_quota: REASON.quotaExceeded,
  taken_over: REASON.takenOver,
  shutting_down: REASON.shuttingDown,
  oversized: REASON.packetTooLarge,
  not_reading: REASON.quotaExceeded,
};

const OF_REJECTION: Partial<Record<Rejection['code'], number>> = {
  FORBIDDEN: REASON.notAuthorized,
  BAD_NAME: REASON.badTopic,
  TOO_LARGE: REASON.quotaExceeded,
  QUOTA_EXCEEDED: REASON.quotaExceeded,
};

export function publishReason(code: Rejection['code']): number {
  return OF_REJECTION[code] ?? REASON.badPayload;
}

export function disconnectReason(cause: DisconnectCause | undefined, error: Error | null): number {
  // "Server unavailable" is for CONNACK only.
  if (cause) return cause === 'unavailable' ? REASON.serverBusy : OF_CAUSE[cause];
  if (!error) return REASON.unspecified;
  // Aedes tells its errors apart only by their words.
  return /keep alive/.test(error.message) ? REASON.keepAliveTimeout : REASON.malformed;
}
