import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { jobCodeSchema } from './job-codes.ts';
import { newJobSchema, serviceSchema } from './job-requests.ts';
import { pageQuerySchema } from './paging.ts';
import { previewSchema } from './plans.ts';
import { jobReceiptSchema, trialSchema } from './receipts.ts';

export const jobStateSchema = z.enum(['queued', 'running', 'succeeded', 'skipped', 'failed', 'cancelled']);
export type JobState = z.infer<typeof jobStateSchema>;

export const idempotencyKeySchema = line(255);

export const jobQuerySchema = pageQuerySchema.extend({
  table: z.uuid().optional(),
  // `?state=` with no value means any state.
  state: z.union([jobStateSchema, z.literal('')], `use ${jobStateSchema.options.join(', ')}`).optional(),
  service: serviceSchema.optional(),
  dryRun: z.enum(['true', 'false']).optional(),
});
export type JobQuery = z.infer<typeof jobQuerySchema>;

/** The results of a job. Each part is null where it does not apply. */
export const jobResultSchema = z.object({
  code: jobCodeSchema.nullable().default(null).describe('Why a job ended without success, for programs.'),
  receipt: jobReceiptSchema.nullable().default(null),
  preview: previewSchema.nullable().default(null),
  trial: trialSchema.nullable().default(null),
  engineReason: z.string().nullable().default(null).describe('Which engine ran the job, and why.'),
  recovered: z
    .array(z.string())
    .default([])
    .describe(
      'What the timeline shows done by an attempt that ended before it could report. It is not in the receipt.',
    ),
});

export const jobSchema = z
  .object({
    id: z.uuid(),
    table: z.object({ id: z.uuid(), name: z.string() }),
    service: serviceSchema,
    request: newJobSchema,
    state: jobStateSchema,
    reason: z.string().describe('Why the job is in this state.'),
    cause: z.string().describe('Why it was asked for.'),
    progress: z.string().nullable(),
    attempts: z.int(),
    pool: z.string(),
    requestedBy: z.string(),
    cancelledBy: z
      .string()
      .nullable()
      .describe('Who asked for it to stop. A running job takes a moment to do so.'),
    ...jobResultSchema.shape,
    createdAt: z.iso.datetime(),
    startedAt: z.iso.datetime().nullable(),
    finishedAt: z.iso.datetime().nullable(),
  })
  .meta({ id: 'Job' });
export type Job = z.infer<typeof jobSchema>;

export const waitQuerySchema = z.object({
  wait: z.coerce
    .number()
    .min(0)
    .max(60)
    .default(0)
    .describe('Seconds for which to wait until the job has ended.'),
});
export type WaitQuery = z.infer<typeof waitQuerySchema>;

export const jobAttemptSchema = z.object({
  number: z.int(),
  host: z.string(),
  startedAt: z.iso.datetime(),
  endedAt: z.iso.datetime().nullable(),
  outcome: z.enum(['succeeded', 'skipped', 'failed', 'cancelled', 'interrupted']).nullable(),
  reason: z.string().nullable(),
});
export type JobAttempt = z.infer<typeof jobAttemptSchema>;

export const jobBatchSchema = z
  .object({
    attempt: z.int(),
    instant: z.string().describe('The plan that it is a part of.'),
    number: z.int(),
    fileGroups: z.int(),
    bytes: z.number().describe('The size of the files that it reads.'),
    state: z.enum(['queued', 'running', 'done', 'stopped']),
    runs: z.int().describe('How often it was started.'),
    worker: z.string().nullable().describe('`HOST:PID` of the worker that started it last.'),
    startedAt: z.iso.datetime().nullable(),
    finishedAt: z.iso.datetime().nullable(),
  })
  .meta({ id: 'JobBatch' });
export type JobBatch = z.infer<typeof jobBatchSchema>;

export const logLineSchema = z.object({
  number: z.int().describe('From 1. A gap stands for lines that were dropped from a long log.'),
  attempt: z.int(),
  at: z.iso.datetime(),
  text: z.string(),
});
export type LogLine = z.infer<typeof logLineSchema>;

export const logQuerySchema = pageQuerySchema.extend({
  after: z.coerce
    .number()
    .int()
    .min(0)
    .max(2 ** 31 - 1)
    .default(0)
    .describe('To follow a job, the last `number` seen.'),
});
export type LogQuery = z.infer<typeof logQuerySchema>;
