/** Put in a listing, this shows whether the server escapes what it prints. */
export const PROBE = '$a';

/**
 * Undoes the backslash that tmux 3.4 prints before a `$` that could start a variable. It leaves
 * other backslashes as they are.
 */
export function unescapePrinted(text: string): string {
  return text.replace(/\\(?=\$[A-Za-z_{])/g, '');
}

/** tmux keeps a name with its backslashes doubled, and before 3.5 with a backslash before a `$`. */
export function unescapeName(name: string): string {
  return name.replace(/\\([\\$])/g, '$1');
}
