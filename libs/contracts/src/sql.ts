import { z } from 'zod';

/** A user's SQL text. PostgreSQL stores neither NUL nor half of a surrogate pair, so both are rejected. */
export function sqlSchema(maxLength: number): z.ZodString {
  return z
    .string()
    .min(1)
    .max(maxLength)
    .refine((text) => !/[\0\p{Cs}]/u.test(text), 'must be well-formed text with no NUL');
}

export function sqlName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function sqlText(value: string | number | boolean): string {
  return typeof value === 'string' ? `'${value.replaceAll("'", "''")}'` : String(value);
}
