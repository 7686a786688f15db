import { z } from 'zod';
import { findingSchema, healthSchema } from './decisions.ts';
import { fleetHistorySchema } from './history.ts';

export const overviewQuerySchema = z.object({
  hours: z.coerce
    .number()
    .int()
    .min(1)
    .max(24 * 31)
    .default(24)
    .describe('The period of the trend and of the jobs.'),
});
export type OverviewQuery = z.infer<typeof overviewQuerySchema>;

const jobTotalsSchema = z.object({
  succeeded: z.int(),
  skipped: z.int(),
  failed: z.int(),
  cancelled: z.int(),
  medianMs: z
    .number()
    .nullable()
    .describe('From start to end, of those that succeeded, to two significant digits.'),
  p95Ms: z.number().nullable(),
});

export const overviewSchema = z
  .object({
    tables: z.object({
      total: z.int(),
      byHealth: z.record(healthSchema, z.int()),
      missingObjective: z.int(),
      unreadable: z.int(),
      paused: z.int(),
      bytes: z.number(),
      logBytes: z.number(),
      smallFiles: z.number(),
    }),
    trend: fleetHistorySchema,
    jobs: jobTotalsSchema
      .extend({
        queued: z.int(),
        running: z.int(),
        byService: z.array(jobTotalsSchema.extend({ service: z.string() })),
      })
      .describe('Those that ended in the period, and those that have not ended. Dry runs do not count.'),
    reclaimedBytes: z.number().describe('Deleted by the cleans of those jobs.'),
    attention: z
      .array(
        z.object({
          table: z.object({ id: z.uuid(), name: z.string(), owner: z.string().nullable() }),
          health: healthSchema,
          missesObjective: z.boolean(),
          finding: findingSchema.nullable().describe('The worst.'),
        }),
      )
      .describe('The worst tables first: by health, then a missed objective, then the log backlog.'),
  })
  .meta({ id: 'Overview' });
export type Overview = z.infer<typeof overviewSchema>;
