import { z } from 'zod';
import { designSchema, offerSchema, sketchSchema } from './derived-work.ts';
import { rowsSchema, verdictSchema } from './queries.ts';
import { eventTimeSchema, newExportSchema, pinSchema } from './snapshots.ts';
import { roleSchema, teamsSchema } from './tokens.ts';
import { masksSchema } from './views.ts';

// What passes between the API, a worker and its processes about a query.

const viewGuardSchema = z.object({
  columns: z.array(z.string()).nullable(),
  filter: z.string().nullable(),
  masks: masksSchema,
});

/** The caller whose permissions a query has. Only a token has grants. */
const principalSchema = z.object({
  role: roleSchema,
  token: z.string().nullable(),
  teams: teamsSchema.optional(),
});
export type Principal = z.infer<typeof principalSchema>;

/**
 * Binds a name in a query to a table by its id, in place of the catalog's entry. The table can be read
 * through a view or a pin that is being tried out.
 */
const standInSchema = z.object({
  name: z.string(),
  tableId: z.uuid(),
  view: viewGuardSchema.optional(),
  pin: pinSchema.optional(),
});
export type StandIn = z.infer<typeof standInSchema>;

/** What the API asks of the query workers. */
export const queryOrderSchema = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('sql'),
    sql: z.string(),
    maxRows: z.int(),
    principal: principalSchema,
    standIn: standInSchema.optional(),
    useProjections: z.boolean().optional(),
  }),
  /** `tableId` is the table that already holds the result. */
  z.object({
    kind: z.literal('design'),
    sketch: sketchSchema,
    principal: principalSchema,
    tableId: z.uuid().optional(),
    /** Avro schemas to assume for the sources, by source path. */
    assumed: z.record(z.string(), z.string()).optional(),
  }),
  z.object({ kind: z.literal('snapshot'), tableId: z.uuid(), eventTime: eventTimeSchema.optional() }),
  z.object({
    kind: z.literal('export'),
    tableId: z.uuid(),
    name: z.string(),
    pin: pinSchema,
    ...newExportSchema.shape,
  }),
]);
export type QueryOrder = z.infer<typeof queryOrderSchema>;

const querySourceSchema = z.object({
  location: z.string(),
  timezone: z.string().optional(),
  writer: z.object({ release: z.string().optional() }).optional(),
  pin: pinSchema.optional(),
  guard: z.object({ masks: masksSchema, view: viewGuardSchema.optional(), hashKey: z.string() }).optional(),
  isSecret: z.boolean().optional(),
});
export type QuerySource = z.infer<typeof querySourceSchema>;

/** What a worker sends to its query process. `table` is the one that the order names by its id. */
export const queryProcessOrderSchema = z.object({
  order: queryOrderSchema,
  table: querySourceSchema.optional(),
  memoryBytes: z.number(),
});

/** What the names in a query stand for, and the projections that might answer it. */
export const querySourcesSchema = z.object({
  sources: z.array(querySourceSchema.nullable()),
  offers: z.array(offerSchema),
});

export const queryResultSchema = z.discriminatedUnion('kind', [
  rowsSchema.extend({
    kind: z.literal('sql'),
    verdicts: z.array(verdictSchema),
    suggestion: z.object({ id: z.string(), sql: z.string() }).nullable(),
  }),
  designSchema.extend({ kind: z.literal('design') }),
  z.object({ kind: z.literal('snapshot'), pin: pinSchema, savepoints: z.array(z.string()) }),
  z.object({ kind: z.literal('export'), rows: z.int() }),
  z.object({
    kind: z.literal('error'),
    /** A `fault` may be transient. The other causes are not. */
    cause: z.enum(['invalid', 'unknown-name', 'forbidden', 'limit', 'refused', 'fault']),
    message: z.string(),
  }),
]);
export type QueryResult = z.infer<typeof queryResultSchema>;

export const queryOutcomeSchema = z.object({
  result: queryResultSchema,
  /** The tables, snapshots and views that the query was given access to, whether or not it then succeeded. */
  read: z.array(z.object({ name: z.string(), kind: z.enum(['table', 'snapshot', 'view']) })),
});
export type QueryOutcome = z.infer<typeof queryOutcomeSchema>;
