import { z } from 'zod';

export const historyQuerySchema = z.object({
  hours: z.coerce
    .number()
    .int()
    .min(1)
    .max(24 * 3650)
    .default(24)
    .describe('How far back to go. The step follows from it.'),
});
export type HistoryQuery = z.infer<typeof historyQuerySchema>;

const pointSchema = z.object({
  at: z.iso.datetime().describe('The end of the step, or now.'),
  files: z.number().describe('Base files and log files of the latest slices.'),
  bytes: z.number(),
  logFiles: z.number(),
  logBytes: z.number(),
  smallFiles: z.number(),
  supersededBytes: z.number(),
});

export const tableHistorySchema = z.object({
  stepSeconds: z.int(),
  points: z.array(
    pointSchema.extend({
      instants: z.int(),
      recordsPerSecond: z.number().nullable(),
      secondsSinceWrite: z.number().nullable(),
      oldestLogSeconds: z.number().nullable().describe('How far a read-optimized query lags behind.'),
    }),
  ),
});
export type TableHistory = z.infer<typeof tableHistorySchema>;

export const fleetHistorySchema = z.object({
  stepSeconds: z.int(),
  points: z.array(pointSchema.extend({ tables: z.int() })),
});
export type FleetHistory = z.infer<typeof fleetHistorySchema>;
