import { z } from 'zod';

function pattern(flags: string): z.ZodType<RegExp, string> {
  return z
    .string()
    .min(1)
    .transform((source, context) => {
      try {
        return new RegExp(source, flags);
      } catch (error) {
        context.addIssue({ code: 'custom', message: (error as Error).message });
        return z.NEVER;
      }
    });
}

const Pattern = pattern('mu');

export const Kind = z
  .string()
  .regex(/^[a-z][a-z0-9_-]{0,31}$/, 'expected a lower-case name such as "my-agent"');

const Rule = z.strictObject({
  state: z.enum(['viewer', 'dialog', 'busy', 'usage_limit']),
  in: z.enum(['title', 'status', 'footer', 'bottom']),
  match: Pattern,
  unless: Pattern.optional(),
});

const Composer = z.strictObject({
  prompt: Pattern,
  border: Pattern.optional(),
  footer: Pattern.optional(),
  hint: Pattern.optional(),
  suggestion: z.strictObject({ match: Pattern, footer: Pattern }).optional(),
  pasted: Pattern.optional(),
  needsPasteShown: z.boolean().optional(),
  vim: z.strictObject({ insert: Pattern, normal: Pattern }).partial().optional(),
});

/** The format of a profile file. docs/reference/profiles.md explains each field. */
export const Profile = z.strictObject({
  about: z.string().optional(),
  alias: z.array(Kind).default([]),
  interruptKey: z.enum(['escape', 'ctrl+c']).optional(),
  freshCommand: z
    .string()
    .regex(/^\P{Cc}+$/u, 'expected one line of text')
    .optional(),
  detect: z
    .strictObject({ command: Pattern, title: Pattern, bottom: Pattern, top: Pattern })
    .partial()
    .default({}),
  startUp: z.strictObject({ command: Pattern, ms: z.int().min(0).max(600_000) }).optional(),
  margin: Pattern.optional(),
  entry: Pattern.optional(),
  composer: Composer.optional(),
  rules: z.record(z.string(), Rule).default({}),
  volatile: z.record(z.string(), pattern('gmu')).default({}),
});

export type Profile = z.output<typeof Profile>;
export type Rule = z.output<typeof Rule>;
export type Composer = z.output<typeof Composer>;
