/** For topics that only the mesh itself may publish on. Empty or broken gives undefined. */
export function parseTrusted<Message>(payload: Buffer): Message | undefined {
  try {
    return JSON.parse(payload.toString()) ?? undefined;
  } catch {
    return undefined;
  }
}
