// The page uses this too, so it imports nothing.

/** Marks that would reorder or hide part of a text are written as their numbers. */
export function visible(text: string): string {
  return text.replace(
    /(?![\n\t])[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** For a text that a person approves: nothing in it can push another part out of sight. */
export function spelledOut(text: string): string {
  return visible(text.replaceAll('\r\n', '\n'))
    .replace(/[^\S\n]{40,}/g, (gap) => ` [${gap.length} spaces] `)
    .replace(/\n(?:[^\S\n]*\n){2,}/g, (gap) => `\n[${gap.split('\n').length - 2} blank lines]\n`);
}
