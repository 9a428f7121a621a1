import fc from 'fast-check';
import { z } from 'zod';
import { oddNumber, oddText, oddValue, pick } from './inputs.ts';

/** So few that messages meet: a report finds the job that a command made. */
export const NAMES = ['a', 'b', 'constructor'];
const WORDS = [
  ...NAMES,
  ...['tmux:a', 'a/tmux:b', '/work', 'src/**', 'PASS', 'a.w1', 's1', '2030-01-01T00:00:00Z'],
  ...['0123456789ab', 'f'.repeat(64)],
];

const mostly = (usual, odd) => fc.oneof({ arbitrary: usual, weight: 3 }, odd);

function arbitraryOf(schema: any): fc.Arbitrary<unknown> {
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return fc.oneof(...choices.map(arbitraryOf));
  if ('const' in schema || schema.enum) return pick(schema.enum ?? [schema.const]);
  switch (schema.type) {
    case 'object': {
      const fields = Object.entries(schema.properties).map(([key, inner]) => {
        const value = arbitraryOf(inner);
        const absent = fc.constant(undefined);
        return [key, schema.required?.includes(key) ? value : fc.oneof(absent, absent, value)];
      });
      return fc.record(Object.fromEntries(fields));
    }
    case 'array':
      return fc.array(arbitraryOf(schema.items), { minLength: schema.minItems, maxLength: 2 });
    case 'string': {
      if (!schema.pattern) return mostly(pick(WORDS), oddText);
      const fitting = WORDS.filter((word) => new RegExp(schema.pattern, 'u').test(word));
      return pick(fitting.slice(0, NAMES.length));
    }
    case 'integer':
    case 'number':
      return mostly(pick(schema.type === 'integer' ? [1, 1, 2, 3] : [1, 1000]), oddNumber);
    case 'boolean':
      return fc.boolean();
    case 'null':
      return fc.constant(null);
    default:
      return oddValue;
  }
}

/** Values in the shape of a schema. Most pass it, and many of those only just. */
export function shapedLike(schema: z.ZodType) {
  return arbitraryOf(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }));
}
