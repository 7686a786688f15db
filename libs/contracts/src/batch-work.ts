import { z } from 'zod';

// What passes between workers and their processes when a job shares a rewrite with its pool. Plans and units are
// text that only the services read.

/** One run of one batch. Both numbers count from 1. */
const batchRunSchema = z.object({ number: z.int(), run: z.int() });
export type BatchRun = z.infer<typeof batchRunSchema>;

const finishedBatchSchema = batchRunSchema.extend({ worker: z.string() });
export type FinishedBatch = z.infer<typeof finishedBatchSchema>;

const batchOfferSchema = z.object({
  instant: z.string(),
  plan: z.string(),
  batches: z.array(z.object({ units: z.string(), fileGroups: z.int(), bytes: z.number() })),
});
export type BatchOffer = z.infer<typeof batchOfferSchema>;

/** What a job's process asks of its worker. Each request can be repeated. */
export const poolRequestSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('capacity') }),
  batchOfferSchema.extend({ type: z.literal('offer') }),
  z.object({
    type: z.literal('next'),
    instant: z.string(),
    finished: batchRunSchema.nullable(),
    awaited: z.array(z.int()),
  }),
  z.object({ type: z.literal('withdraw') }),
]);
export type PoolRequest = z.infer<typeof poolRequestSchema>;

export const poolCapacitySchema = z.object({ workers: z.int(), slots: z.int() });
export type PoolCapacity = z.infer<typeof poolCapacitySchema>;

export const nextBatchSchema = z.object({
  taken: batchRunSchema.nullable(),
  finished: z.array(finishedBatchSchema),
});
export type NextBatch = z.infer<typeof nextBatchSchema>;

/** `unavailable` means that the database did not answer. */
export const poolAnswerSchema = z.union([
  poolCapacitySchema,
  nextBatchSchema,
  z.enum(['done', 'unavailable']),
]);
export type PoolAnswer = z.infer<typeof poolAnswerSchema>;

/** What a worker sends to the process that runs a batch of another process's plan. */
export const batchOrderSchema = batchRunSchema.extend({
  path: z.string(),
  plan: z.string(),
  units: z.string(),
  memoryBytes: z.number().optional(),
});
export type BatchOrder = z.infer<typeof batchOrderSchema>;
