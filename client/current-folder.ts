/** Undefined once it has been removed, as a worktree may be under an agent's shell. */
export function currentFolder(): string | undefined {
  try {
    return process.cwd();
  } catch {
    return undefined;
  }
}
