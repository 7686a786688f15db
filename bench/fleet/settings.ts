import { z } from 'zod';

const settingsSchema = z.object({
  FLEET_TABLES: z.coerce.number().int().min(2000).default(100_000),
  FLEET_COMMITS_A_SECOND: z.coerce.number().positive().default(20),
  FLEET_JOBS: z.coerce.number().int().min(1).default(1_000_000),
  /** For how long commits and routes are timed. */
  FLEET_SECONDS: z.coerce.number().min(10).default(120),
  FLEET_SOAK_MINUTES: z.coerce.number().min(0).default(0),
  /** Since the last commit to the tables that get none. With 0, all are looked at every 30 s for five minutes. */
  FLEET_QUIET_MINUTES: z.coerce.number().min(0).default(1440),
  /** With `full`, the worker first reads each table whole, which fills its cache and takes minutes. */
  FLEET_CACHE: z.enum(['empty', 'full']).default('empty'),
});

export const settings = settingsSchema.parse(process.env);
