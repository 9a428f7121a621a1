import type { Composer, Profile } from './schema.ts';

/** A screen cut into the parts that a profile's rules look at. */
export interface Layout {
  /** Everything above the composer's first row, or the whole screen without one. */
  readonly above: readonly string[];
  /** The composer's rows without the prompt mark, or `null` if it is not on screen. */
  readonly input: readonly string[] | null;
  /** Where the first of them starts. */
  readonly inputColumn: number;
  readonly status: string;
  readonly footer: string;
  readonly bottom: string;
}

const BOTTOM_LINES = 20;
const FOOTER_LINES = 12;
/** An agent that has exited leaves its last frame on screen, with the shell's prompt below. */
const SHELL_PROMPT = /^(?:\S.*)?[$#]$|^\S*[@:]\S.* %$|^%$/;

/** No-break spaces become spaces, and selectors of text or emoji style go. */
export function plain(text: string): string {
  return text.replaceAll('\u00a0', ' ').replace(/\ufe0e|\ufe0f/g, '');
}

export function rowsOf(screen: string, margin?: RegExp): string[] {
  return plain(screen)
    .split('\n')
    .map((row) => (margin ? row.trimEnd().replace(margin, '') : row).trimEnd());
}

export function filled(rows: readonly string[]): string[] {
  return rows.filter((row) => row !== '');
}

export function layOut(rows: readonly string[], profile: Profile): Layout {
  const { composer, entry } = profile;
  const start = composer ? rows.findLastIndex((row) => composer.prompt.test(row)) : -1;
  if (!composer || start < 0) return withoutComposer(rows, profile);

  const first = (rows[start] ?? '').replace(composer.prompt, '');
  const below = rows.slice(start + 1);
  const isBorder = (row: string | undefined): boolean => composer.border?.test(row ?? '') ?? false;
  const closing = isBorder(rows[start - 1]) ? below.findIndex(isBorder) : -1;
  const framed = closing >= 0;
  const end = framed ? closing : unframedEnd(first, below, composer);
  const footer = filled(below.slice(end)).filter((row) => !isBorder(row));

  // A prompt that was submitted earlier has the same mark, but the conversation goes on below it.
  const isOver =
    footer.length > FOOTER_LINES ||
    SHELL_PROMPT.test(footer.at(-1) ?? '') ||
    (framed ? footer : below).some((row) => entry?.test(row)) ||
    (!framed && footer.some((row) => !row.startsWith(' ') && !composer.footer?.test(row)));
  if (isOver) return withoutComposer(rows, profile);

  const above = rows.slice(0, start);
  return {
    above,
    input: [first, ...below.slice(0, end)],
    inputColumn: (rows[start] ?? '').length - first.length,
    status: lastEntry(isBorder(above.at(-1)) ? above.slice(0, -1) : above, profile),
    footer: footer.join('\n'),
    // Without a frame, the mark may as well be the cursor of a menu.
    bottom: (framed ? footer : filled(rows.slice(start))).join('\n'),
  };
}

export function withoutComposer(rows: readonly string[], profile: Profile): Layout {
  const bottom = filled(rows).slice(-BOTTOM_LINES).join('\n');
  const status = lastEntry(rows, profile);
  return { above: rows, input: null, inputColumn: 0, status, footer: '', bottom };
}

function unframedEnd(first: string, below: readonly string[], composer: Composer): number {
  if (first === '' || composer.hint?.test(first.trim())) return 0;
  const end = below.findIndex((row) => composer.footer?.test(row) || composer.border?.test(row));
  return end < 0 ? below.length : end;
}

function lastEntry(rows: readonly string[], { entry }: Profile): string {
  const start = entry ? rows.findLastIndex((row) => entry.test(row)) : -1;
  return (start < 0 ? filled(rows).slice(-BOTTOM_LINES) : filled(rows.slice(start))).join('\n');
}
