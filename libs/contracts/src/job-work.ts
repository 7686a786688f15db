import { lockSchema } from '@laketender/locks/lock-spec';
import { z } from 'zod';
import { refreshReceiptSchema } from './derived-work.ts';
import { circumstancesSchema, diagnosisSchema, settledSchema } from './doctor.ts';
import { newJobSchema } from './job-requests.ts';
import { jobResultSchema } from './jobs.ts';
import { writerSchema } from './writers.ts';

// What passes between a worker and the process that runs a job's attempt or a full check.

/** What a worker sends to the process that runs one attempt. */
export const workOrderSchema = z.object({
  request: newJobSchema,
  requestedBy: z.string(),
  /** `free-lock` frees the lock of an attempt that died, where nothing else would. `serve` runs the service. */
  steps: z.array(z.enum(['free-lock', 'serve'])),
  path: z.string(),
  lock: lockSchema.nullable(),
  writer: writerSchema,
  memoryBytes: z.number().optional(),
  /** A rewrite with more work than this is shared with the pool's other workers. */
  shareAboveBytes: z.number().optional(),
  /** Set only for a repair. */
  circumstances: circumstancesSchema.optional(),
});
export type WorkOrder = z.infer<typeof workOrderSchema>;

/** What a worker sends to the process that runs a full check. The outcome has a `diagnosis`. */
export const fullCheckOrderSchema = z.object({
  path: z.string(),
  circumstances: circumstancesSchema,
  settled: settledSchema,
  memoryBytes: z.number(),
});
export type FullCheckOrder = z.infer<typeof fullCheckOrderSchema>;

const explained = z.object({
  reason: z.string(),
  result: jobResultSchema.partial().optional(),
  diagnosis: diagnosisSchema.optional(),
  refresh: refreshReceiptSchema.optional(),
});

export const attemptOutcomeSchema = z.discriminatedUnion('kind', [
  explained.extend({ kind: z.enum(['succeeded', 'skipped', 'cancelled', 'interrupted']) }),
  /**
   * `retryable` marks a fault that may be transient, and `hasDied` a process that had no time to clean up.
   */
  explained.extend({ kind: z.literal('failed'), retryable: z.boolean(), hasDied: z.boolean().optional() }),
]);
export type AttemptOutcome = z.infer<typeof attemptOutcomeSchema>;

/** What the timeline showed of a job's service before its first attempt. */
export const baselineSchema = z.object({ done: z.array(z.string()), pending: z.array(z.string()) });
export type Baseline = z.infer<typeof baselineSchema>;
