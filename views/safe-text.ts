import { stripVTControlCharacters } from 'node:util';

/** Agents' text must not be able to drive the terminal that shows it. */
export function harmless(text: string): string {
  return stripVTControlCharacters(text).replace(
    /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    '',
  );
}

export function oneLine(text: string, width: number = 200): string {
  const characters = [
    ...harmless(text.slice(0, width * 20))
      .trim()
      .replace(/\s+/g, ' '),
  ];
  return characters.length > width
    ? `${characters.slice(0, width - 1).join('')}…`
    : characters.join('');
}
