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

// PostgreSQL indexes values of up to about 2,700 bytes, and a table's path is a unique key.
export const pathSchema = line(2048).refine(
  (path) => new TextEncoder().encode(path).length <= 2048,
  'must be at most 2048 bytes',
);
