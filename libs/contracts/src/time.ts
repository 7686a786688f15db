import { z } from 'zod';

/**
 * A time that a user gives. PostgreSQL has no year 0, and an offset can move a time out of the
 * four-digit years.
 */
export const timeSchema = z.iso
  .datetime({ offset: true })
  .refine((time) => /^[1-8]/.test(time), 'must be in the years 1000 to 8999');
