import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { consumerNameSchema } from './consumers.ts';
import { jobStateSchema } from './jobs.ts';
import { pageQuerySchema } from './paging.ts';
import { sqlSchema } from './sql.ts';

const MAX_QUERY_ROWS = 100_000;

export const newQuerySchema = z.strictObject({
  sql: sqlSchema(100_000).describe("One SELECT in DuckDB's dialect."),
  maxRows: z.int().min(1).max(MAX_QUERY_ROWS).default(10_000),
  useProjections: z.boolean().default(true),
});
export type NewQuery = z.infer<typeof newQuerySchema>;

export const rowsSchema = z.object({
  columns: z.array(z.string()),
  types: z.array(z.string()),
  rows: z.array(z.array(z.unknown())).describe('Decimals, and whole numbers beyond 2^53, are strings.'),
  truncated: z.boolean().describe('The limit on rows or bytes has left further rows out.'),
  files: z
    .object({ read: z.int(), skipped: z.int(), bytesRead: z.number(), bytesSkipped: z.number() })
    .nullable()
    .describe('Null where that would tell of rows outside a view.'),
  ranges: z
    .array(z.object({ table: z.string(), until: z.string(), heldBy: z.string().nullable() }))
    .describe('Where each incremental read or change feed ended, and the pending write that it waits for.'),
});

/** What became of a projection that might have answered a query. */
export const verdictSchema = z.object({
  name: z.string(),
  outcome: z.enum(['used', 'mismatch', 'stale', 'broken']),
  reason: z.string(),
});
export type Verdict = z.infer<typeof verdictSchema>;

export const answerSchema = rowsSchema
  .extend({
    answeredFrom: z.string().describe("`source`, or a projection's name."),
    reason: z.string().describe('Why from there.'),
    projections: z.array(verdictSchema).describe('Each that was tried.'),
    ms: z.number(),
  })
  .meta({ id: 'Answer' });
export type Answer = z.infer<typeof answerSchema>;

export const pastQuerySchema = z.object({
  id: z.uuid(),
  sql: z.string(),
  state: jobStateSchema,
  rows: z.int().nullable(),
  ms: z.number().nullable(),
  error: z.string().nullable(),
  createdAt: z.iso.datetime(),
});
export type PastQuery = z.infer<typeof pastQuerySchema>;

export const catalogQuerySchema = z.object({
  search: line(200).optional(),
  limit: pageQuerySchema.shape.limit,
});
export type CatalogQuery = z.infer<typeof catalogQuerySchema>;

export const catalogEntrySchema = z.object({ name: z.string(), kind: z.enum(['table', 'snapshot', 'view']) });
export type CatalogEntry = z.infer<typeof catalogEntrySchema>;

export const columnsQuerySchema = z.object({ name: line(200) });
export const columnSchema = z.object({ name: z.string(), type: z.string() });
export type Column = z.infer<typeof columnSchema>;

const time = line(40);

export const previewQuerySchema = z.object({
  limit: pageQuerySchema.shape.limit,
  asOf: time.optional().describe('An instant, or a time.'),
});
export type PreviewQuery = z.infer<typeof previewQuerySchema>;

export const feedQuerySchema = pageQuerySchema.extend({
  since: time
    .optional()
    .describe("Not included. By default the consumer's checkpoint, or else the beginning."),
  until: time.optional(),
  consumer: consumerNameSchema.optional(),
  follow: z.enum(['true', 'false']).optional().describe('If there is nothing yet, wait for a commit.'),
  wait: z.coerce.number().int().min(1).max(300).default(60).describe('For how many seconds at most.'),
});
export type FeedQuery = z.infer<typeof feedQuerySchema>;

export const feedPageSchema = z
  .object({
    items: z.array(z.record(z.string(), z.unknown())),
    next: z.string().nullable(),
    checkpoint: z.string().nullable().describe('On the last page: the `since` of the next range.'),
    heldBy: z.string().nullable().describe('The pending write before which the range ends early.'),
    files: rowsSchema.shape.files,
  })
  .meta({ id: 'FeedPage' });
export type FeedPage = z.infer<typeof feedPageSchema>;
