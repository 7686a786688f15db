import { lockSchema } from '@laketender/locks/lock-spec';
import { z } from 'zod';
import { sourceSchema } from './ingestion-sources.ts';
import {
  comparisonRequestSchema,
  comparisonSchema,
  ingestionProgressSchema,
  ingestionSettingsSchema,
} from './ingestions.ts';
import { writerSchema } from './writers.ts';

// What passes between a worker and the process of one ingestion. Payloads are in base64.

export const ingestionOrderSchema = z.object({
  id: z.uuid(),
  source: sourceSchema,
  settings: ingestionSettingsSchema,
  request: comparisonRequestSchema.nullable(),
  path: z.string(),
  lock: lockSchema,
  writer: writerSchema,
  memoryBytes: z.number().optional(),
  outboundHosts: z.array(z.string()).optional(),
});
export type IngestionOrder = z.infer<typeof ingestionOrderSchema>;

const letterSchema = z.object({ place: z.string(), payload: z.string(), reason: z.string() });
export type Letter = z.infer<typeof letterSchema>;

const columnRenameSchema = z.object({ from: z.string(), to: z.string() });
export type ColumnRename = z.infer<typeof columnRenameSchema>;

/** What an ingestion's process reports. The worker answers each report once it has stored it. */
export const ingestionReportSchema = z.discriminatedUnion('kind', [
  /** `replayed` lists the dead letters that the table's last commit replayed. */
  z.object({ kind: z.literal('resumed'), replayed: z.array(z.uuid()) }),
  z.object({ kind: z.literal('rejected'), letters: z.array(letterSchema) }),
  z.object({
    kind: z.literal('progress'),
    progress: ingestionProgressSchema,
    isSettled: z.boolean(),
    wantsReplays: z.boolean(),
  }),
  /** Sent before the commit that gives the table these columns. */
  z.object({ kind: z.literal('columns'), added: z.array(z.string()), renamed: z.array(columnRenameSchema) }),
  z.object({
    kind: z.literal('committed'),
    instant: z.string(),
    records: z.number(),
    replayed: z.array(z.uuid()),
  }),
  /** `fulfilled` is the id of the last request that a comparison has fulfilled. */
  z.object({ kind: z.literal('compared'), comparison: comparisonSchema, fulfilled: z.uuid().optional() }),
]);
export type IngestionReport = z.infer<typeof ingestionReportSchema>;

export const ingestionAnswerSchema = z.object({
  replays: z.array(z.object({ id: z.uuid(), place: z.string(), payload: z.string() })),
  /** In the answer to a progress report, whether the ingestion has any dead letter. */
  hasDeadLetters: z.boolean().default(false),
});
export type IngestionAnswer = z.infer<typeof ingestionAnswerSchema>;
