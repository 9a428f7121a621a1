import { MAX_ANSWER_BYTES } from '../../../protocol/basics.ts';
import { setWithin } from '../../../protocol/bounded-map.ts';

/** A longer string inside a JSON line is cut. The margin lets a cut answer be seen as too long. */
export const MAX_STRING_BYTES: number = MAX_ANSWER_BYTES + 8;

/** A JSON line that is still longer after that, or a longer SSE event, is skipped. */
export const MAX_LINE_BYTES: number = 8 * 1024 * 1024;

/** Error messages, descriptions of tool calls, ids and names are cut here. */
export const MAX_DETAIL_BYTES: number = 2048;

/** Refused tool calls past this many are left out of the result. */
export const MAX_REFUSALS: number = 50;

/** How many open tool calls, and messages with a token count, are remembered at a time. */
export const MAX_TRACKED_IDS: number = 1024;

/** Sets an entry, and forgets the oldest one once there are `MAX_TRACKED_IDS`. */
export function track<Value>(entries: Map<string, Value>, id: string, value: Value): void {
  setWithin(MAX_TRACKED_IDS, entries, id, value);
}
