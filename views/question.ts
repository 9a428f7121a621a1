const FRAME = /^[\s│┃|]+|[\s│┃|]+$/g;
const FIRST_CHOICE = /^[^\p{L}\p{N}]{0,3}(1[.)] |Yes\b)/u;
const QUESTION_LINES = 4;

/** What a dialog asks: the last few lines with words before its choices, or else those at the end of the screen. */
export function questionOf(screen: string): string {
  const lines = screen
    .split('\n')
    .map((line) => line.replace(FRAME, ''))
    .filter((line) => /[\p{L}\p{N}]/u.test(line));
  const choices = lines.findLastIndex((line) => FIRST_CHOICE.test(line));
  return (choices > 0 ? lines.slice(0, choices) : lines).slice(-QUESTION_LINES).join(' / ');
}
