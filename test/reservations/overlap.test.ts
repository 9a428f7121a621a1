import fc from 'fast-check';
import { expect, test } from 'vitest';
import { overlapOf, scopeSchema } from '../../protocol/scopes.ts';

const scope = (path, more = {}) => ({ repo: '/r/.git', path, fold: false, ...more });
const file = { file: true };
const fold = { fold: true };

test.each(
  [
    ['src/lib/parser.ts', 'src/lib/parser.ts', 'exact'],
    ['src/lib', 'src/lib/parser.ts', 'partial'],
    ['src/*', 'src/lib/parser.ts', 'partial'],
    ['src/lib', 'src/components', null],
    ['src/*', 'src', 'partial'],
    ['src/**', 'src', 'exact'],
    ['src/lib', 'src/library', null],
    ['src/lib*', 'src/library', 'partial'],
    ['src/**', 'src/a.ts', 'partial'],
    ['src/*.ts', 'src/a.ts', 'partial'],
    ['.', 'src', 'partial'],
    ['src/*.ts', 'src/*.md', null],
    ['src/a*', 'src/*b', 'partial'],
    ['src/**/*.ts', 'src/**/*.md', 'partial'],
    ['src/**/*.ts', 'src/a.md', null, file],
    ['[a-c]', '[c-e]', 'partial'],
    ['[a-c]', '[!a-d]', null],
    ['[α-ω]', 'λ', 'partial'],
    ['app/[id]/page.tsx', 'app/[id]', 'partial'],
    ['app/[id]/*.tsx', 'app/[id]/page.tsx', 'partial', file],
    ['app/[[...all]]', 'app/[[...all]]/page.tsx', 'partial', file],
    ['routes/{x}.ts', 'routes/{x}.ts', 'exact', file],
    ['a.ts', '*.ts', null, file],
    ['caf\u00e9', 'cafe\u0301', 'exact'],
    ['?', '😀', 'partial'],
    ['SRC', 'src', null],
    ['SRC/É', 'src/é', 'exact', fold],
    ['[A-C]*', 'b.ts', 'partial', fold],
    ['[!a]', 'a', 'partial', fold],
    ['src', 'src', null, { repo: '/other/.git' }],
    [`${'*a'.repeat(32)}b`, 'a'.repeat(1024), null],
  ].map(([a, b, kind, more]) => ({ a, b, kind, more })),
)('$a and $b: $kind', ({ a, b, kind, more }) => {
  const [left, right] = [scopeSchema.parse(scope(a)), scopeSchema.parse(scope(b, more))];
  expect([overlapOf(left, right), overlapOf(right, left)]).toEqual([kind, kind]);
});

test('the schema refuses what is not canonical or is past a bound', () => {
  const long = ['a'.repeat(1025), `*${'a'.repeat(256)}`, '?'.repeat(33)];
  for (const path of ['', '/a', 'a/', 'a//b', './a', 'a/../b', 'a\0', ...long]) {
    expect(scopeSchema.safeParse(scope(path)).success, path).toBe(false);
  }
});

const TOKENS = { a: 'a', b: 'b', '*': '[^/]*', '?': '[^/]' };
const words = (letters, most) =>
  most === 0 ? [] : letters.flatMap((l) => [l, ...words(letters, most - 1).map((w) => l + w)]);
const tokensOf = (tokens, maxLength) =>
  fc.array(fc.constantFrom(...tokens), { minLength: 1, maxLength });

test('paths: agrees with brute force over every path of up to four names', () => {
  const paths = words(['/a', '/b', '/ab', '/ba', '/aa', '/bb'], 4);
  const pattern = tokensOf(['a', 'b', 'ab', '*', '?', '??', 'a*', '*b', '?a', '**'], 3).filter(
    (names) => names.filter((name) => name !== '**').length <= 2,
  );
  const covered = (names) => {
    const parts = names.map((name) =>
      name === '**' ? '(/[^/]+)*' : `/${name.replace(/./g, (char) => TOKENS[char])}`,
    );
    return new RegExp(`^${parts.join('')}(/|$)`);
  };
  fc.assert(
    fc.property(pattern, pattern, fc.constantFrom(...paths), (a, b, path) => {
      const [x, y, left] = [covered(a), covered(b), scope(a.join('/'))];
      const shared = paths.some((each) => x.test(each) && y.test(each));
      expect(overlapOf(left, scope(b.join('/'))) !== null).toBe(shared);
      expect(overlapOf(left, scope(path.slice(1), file)) !== null).toBe(x.test(path));
    }),
    { seed: 6, numRuns: 2000 },
  );
});

test('names: agrees with brute force over every name of up to six pieces', () => {
  const names = words(['a', 'b', 'c', '[ab]'], 6);
  const sources = { ...TOKENS, '[ab]': '([ab]|\\[ab\\])' };
  const pattern = tokensOf(['a', 'b', '*', '[ab]'], 3).chain((tokens) =>
    fc.constantFrom(
      tokens,
      tokens.map((token) => (token === 'b' ? '?' : token)),
    ),
  );
  const matcher = (tokens) => new RegExp(`^${tokens.map((token) => sources[token]).join('')}$`);
  fc.assert(
    fc.property(pattern, pattern, fc.boolean(), (a, b, folds) => {
      const [x, y] = [matcher(a), matcher(b)];
      const right = folds ? scope(b.join('').toUpperCase(), fold) : scope(b.join(''));
      const shared = names.some((name) => x.test(name) && y.test(name));
      expect(overlapOf(scope(a.join('')), right) !== null).toBe(shared);
    }),
    { seed: 6, numRuns: 2000 },
  );
});

test('whatever a folder is called, its name covers the files in it', () => {
  fc.assert(
    fc.property(tokensOf([...'[]{},*?!^-\\aZé'], 10), fc.boolean(), (chars, fold) => {
      const name = chars.join('');
      expect(overlapOf(scope(name, { fold }), scope(`${name}/x`, file))).toBe('partial');
    }),
    { seed: 6, numRuns: 1000 },
  );
});
