import { z } from 'zod';
import { pageQuerySchema } from './paging.ts';
import { jobReceiptSchema } from './receipts.ts';
import { lockSchema, writerSchema } from './tables.ts';
import { choice, line } from './text.ts';

export const serviceSchema = choice(['compaction'], ['clustering', 'cleaning', 'archival']);
export type Service = z.infer<typeof serviceSchema>;

export const jobStateSchema = z.enum(['queued', 'running', 'succeeded', 'skipped', 'failed', 'cancelled']);
export type JobState = z.infer<typeof jobStateSchema>;

export const newJobSchema = z.strictObject({
  service: serviceSchema,
  pendingOnly: z.boolean().default(false).describe('Run the pending plans, and make no new one.'),
});
export type NewJob = z.infer<typeof newJobSchema>;

export const idempotencyKeySchema = line(255);

export const jobQuerySchema = pageQuerySchema.extend({
  table: z.uuid().optional(),
  // `?state=` with no value means any state.
  state: z.union([jobStateSchema, z.literal('')], `use ${jobStateSchema.options.join(', ')}`).optional(),
});
export type JobQuery = z.infer<typeof jobQuerySchema>;

export const jobSchema = z
  .object({
    id: z.uuid(),
    table: z.object({ id: z.uuid(), name: z.string() }),
    service: serviceSchema,
    state: jobStateSchema,
    reason: z.string().describe('Why the job is in this state.'),
    progress: z.string().nullable(),
    attempts: z.int(),
    pool: z.string(),
    requestedBy: z.string(),
    receipt: jobReceiptSchema.nullable(),
    createdAt: z.iso.datetime(),
    startedAt: z.iso.datetime().nullable(),
    finishedAt: z.iso.datetime().nullable(),
  })
  .meta({ id: 'Job' });
export type Job = z.infer<typeof jobSchema>;

/** All that a queue carries. The job itself is in the database. */
export const queueMessageSchema = z.object({ jobId: z.uuid() });

/** What a worker sends to the process that runs one attempt. */
export const workOrderSchema = z.object({
  service: serviceSchema,
  path: z.string(),
  lock: lockSchema,
  writer: writerSchema,
  pendingOnly: z.boolean(),
  memoryBytes: z.number().optional(),
});
export type WorkOrder = z.infer<typeof workOrderSchema>;

export const attemptOutcomeSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('succeeded'), reason: z.string(), receipt: jobReceiptSchema }),
  z.object({ kind: z.literal('skipped'), reason: z.string() }),
  z.object({ kind: z.literal('failed'), reason: z.string(), retryable: z.boolean() }),
  z.object({ kind: z.literal('interrupted'), reason: z.string() }),
]);
export type AttemptOutcome = z.infer<typeof attemptOutcomeSchema>;

/** What that process sends back: progress, and then one outcome. */
export const workReportSchema = z.union([
  z.object({ progress: z.string() }),
  z.object({ outcome: attemptOutcomeSchema }),
]);
export type WorkReport = z.infer<typeof workReportSchema>;
