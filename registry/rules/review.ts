const DECORATION = /[*_`#>"[\]]/g;
const VERDICT =
  /^(?:(?:final )?(?:verdict|result|review|status)\s*[:=-]\s*)?(PASS|FAIL)(?:\s*[.!]*$|\s*[.!:—–-]\s+\S)/i;
const CLOSING = /[.!]\s+(?:verdict:\s*)?(PASS|FAIL)[.!]?$/;
const NEGATED = /(\bnot?|n't|never)\s(an? )?\W{0,4}PASS\b/;

function verdictOf(line: string | undefined): string | undefined {
  const plain = line?.replace(DECORATION, '').trim() ?? '';
  return (VERDICT.exec(plain) ?? CLOSING.exec(plain))?.[1]?.toUpperCase();
}

/**
 * A review passes if PASS stands as the verdict of its first or last line, and nothing says FAIL.
 * The word inside a sentence is no verdict. In doubt it fails, which costs only a round.
 */
export function isPass(...texts: readonly (string | null | undefined)[]): boolean {
  const all = texts.map((text) => (text ?? '').split('\n').filter((line) => line.trim() !== ''));
  const negated = texts.some((text) => NEGATED.test(text ?? ''));
  const denied = negated || all.flat().some((line) => verdictOf(line) === 'FAIL');
  return (
    !denied &&
    all.some((lines) => [lines[0], lines.at(-1)].some((line) => verdictOf(line) === 'PASS'))
  );
}
