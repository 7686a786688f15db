import { z } from 'zod';

/** The name of a pool, a profile or the like, which is also a part of URLs. */
export const slugSchema = z
  .string()
  .regex(/^[a-z0-9][a-z0-9_-]{0,39}$/, 'must be 1 to 40 lower-case letters, digits, "-" or "_"');
