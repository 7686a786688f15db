import { z } from 'zod';
import { batchOrderSchema, poolAnswerSchema, poolRequestSchema } from './batch-work.ts';
import { refreshOrderSchema, sourceRenamesSchema } from './derived-work.ts';
import { ingestionAnswerSchema, ingestionOrderSchema, ingestionReportSchema } from './ingestion-work.ts';
import { attemptOutcomeSchema, fullCheckOrderSchema, workOrderSchema } from './job-work.ts';
import { queryProcessOrderSchema, queryResultSchema, querySourcesSchema } from './query-work.ts';
import { prefixSettingsSchema } from './storages.ts';

// What passes between a worker and its child processes. The worker sends an order. The process may then report
// progress, and make requests, each of which the worker answers. It ends the order with one result.

const withoutRequests = { request: z.never(), answer: z.never() };

const SCHEMAS = {
  job: {
    order: workOrderSchema,
    request: poolRequestSchema,
    answer: poolAnswerSchema,
    result: attemptOutcomeSchema,
  },
  batch: { order: batchOrderSchema, ...withoutRequests, result: attemptOutcomeSchema },
  /** A request is answered once the renames are recorded, so that masks hold before any row is copied. */
  refresh: {
    order: refreshOrderSchema,
    request: sourceRenamesSchema,
    answer: z.null(),
    result: attemptOutcomeSchema,
  },
  'full-check': { order: fullCheckOrderSchema, ...withoutRequests, result: attemptOutcomeSchema },
  /** A request lists the names that the query reads. */
  query: {
    order: queryProcessOrderSchema,
    request: z.array(z.string()),
    answer: querySourcesSchema,
    result: queryResultSchema,
  },
  ingestion: {
    order: ingestionOrderSchema,
    request: ingestionReportSchema,
    answer: ingestionAnswerSchema,
    result: z.object({ failure: z.string().nullable() }),
  },
};

export type ProcessKind = keyof typeof SCHEMAS;
type Part = 'order' | 'request' | 'answer' | 'result';
export type Payload<Kind extends ProcessKind, Name extends Part> = z.infer<(typeof SCHEMAS)[Kind][Name]>;

export const processKindSchema = z.enum(Object.keys(SCHEMAS) as ProcessKind[]);

export function parsePayload<Kind extends ProcessKind, Name extends Part>(
  kind: Kind,
  part: Name,
  value: unknown,
): Payload<Kind, Name> {
  return SCHEMAS[kind][part].parse(value) as Payload<Kind, Name>;
}

/** The credentials that the order may use from now on. */
const storages = z.array(prefixSettingsSchema);

export const toProcessSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('order'), kind: processKindSchema, payload: z.unknown(), storages }),
  z.object({ type: z.literal('answer'), payload: z.unknown(), storages }),
]);
export type ToProcess = z.infer<typeof toProcessSchema>;

export const fromProcessSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('progress'), text: z.string() }),
  z.object({ type: z.literal('request'), payload: z.unknown() }),
  z.object({
    type: z.literal('result'),
    payload: z.unknown(),
    isReusable: z.boolean(),
    /** The process holds so much memory that it is kept only for an order that follows at once. */
    isLarge: z.boolean().optional(),
  }),
]);
export type FromProcess = z.infer<typeof fromProcessSchema>;
