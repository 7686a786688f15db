import { z } from 'zod';

/** One line of a user's text. PostgreSQL stores neither NUL nor half of a surrogate pair. */
export function line(maxLength: number, minLength = 1): z.ZodString {
  return z
    .string()
    .min(minLength)
    .max(maxLength)
    .refine((text) => !/[\p{Cc}\p{Cs}]/u.test(text), 'must be well-formed text with no control characters');
}

export function useOneOf(names: readonly string[]): string {
  return `use ${names.map((name) => `"${name}"`).join(' or ')}`;
}

/** The name of a pool, a profile or the like, which is also a part of URLs. */
export const slugSchema = z
  .string()
  .regex(/^[a-z0-9][a-z0-9_-]{0,39}$/, 'must be 1 to 40 lower-case letters, digits, "-" or "_"');
