import stripAnsi from 'strip-ansi';

const CONTROLS = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Agents' text must not be able to drive the terminal that shows it. */
export function harmless(text: string): string {
  return stripAnsi(text).replace(CONTROLS, '');
}

export function oneLine(text: string, width: number = 200): string {
  const plain = harmless(text.slice(0, width * 20)).trim();
  const all = [...plain.replace(/\s+/g, ' ')];
  return all.length > width ? `${all.slice(0, width - 1).join('')}…` : all.join('');
}
