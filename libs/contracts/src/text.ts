import { z } from 'zod';

/** One line of a user's text. PostgreSQL stores neither NUL nor half of a surrogate pair. */
export function line(maxLength: number): z.ZodString {
  return z
    .string()
    .min(1)
    .max(maxLength)
    .refine((text) => !/[\p{Cc}\p{Cs}]/u.test(text), 'must be well-formed text with no control characters');
}

/** An enum whose error tells a value that is not available yet from one that is unknown. */
export function choice<const T extends readonly string[]>(
  available: T,
  planned: readonly string[],
): z.ZodEnum<{ [K in T[number]]: K }> {
  return z.enum(available, { error: ({ input }) => whyNot(input, available, planned) });
}

export function whyNot(input: unknown, available: readonly string[], planned: readonly string[]): string {
  const advice = `use ${available.map((name) => `"${name}"`).join(' or ')}`;
  return typeof input === 'string' && planned.includes(input)
    ? `"${input}" is not supported yet: ${advice}`
    : advice;
}
