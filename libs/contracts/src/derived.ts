import { pathSchema } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { healthSchema } from './decisions.ts';
import { ingestionTargetSchema } from './ingestions.ts';
import { sqlSchema } from './sql.ts';
import { tableNameSchema } from './tables.ts';

export const DERIVED_KINDS = ['projection', 'pipeline'] as const;
export type DerivedKind = (typeof DERIVED_KINDS)[number];

const sql = sqlSchema(100_000).describe("One SELECT in DuckDB's dialect, over tables.");
const name = tableNameSchema.describe('Also the name of its table, in SQL and in the fleet.');
const maxStalenessSeconds = z
  .number()
  .min(0)
  .max(31_536_000)
  .describe("For how long a source's commit may be missing from its answers. With 0, none may.");
const gated = z.boolean().describe("It takes in only what its sources' gating checks have passed.");
const liftsMasks = z
  .boolean()
  .describe('Set by an admin: its table is for all to read, though it reads masked columns.');

const { shape: target } = ingestionTargetSchema;
const upkeep = {
  profile: target.profile,
  overrides: target.overrides,
  pool: target.pool,
  lock: target.lock,
  tableVersion: target.tableVersion,
  owner: target.owner.describe('The team of its table. By default that of its sources, if they have one.'),
};

export const newProjectionSchema = z.strictObject({
  ...{ name, sql, maxStalenessSeconds: maxStalenessSeconds.default(0) },
  path: pathSchema.optional().describe('An empty folder for its table. By default, one of ours.'),
  ...upkeep,
  paused: z.boolean().default(false),
});
export type NewProjection = z.infer<typeof newProjectionSchema>;

export const newPipelineSchema = z.strictObject({
  ...{ name, sql },
  target: z.strictObject({
    path: pathSchema.describe('An empty folder, in which the table is created.'),
    key: target.key.unwrap().describe('Columns of the result, in which no two of its rows agree.'),
    ...{ partitionBy: target.partitionBy, type: target.type },
    ...upkeep,
    catalog: target.catalog,
  }),
  gated: gated.default(false),
  liftsMasks: liftsMasks.default(false),
  paused: z.boolean().default(false),
});
export type NewPipeline = z.infer<typeof newPipelineSchema>;

export const projectionChangeSchema = z.strictObject({ paused: z.boolean(), maxStalenessSeconds }).partial();
export const pipelineChangeSchema = z.strictObject({ paused: z.boolean(), sql, gated, liftsMasks }).partial();
export type ProjectionChange = z.infer<typeof projectionChangeSchema>;
export type PipelineChange = z.infer<typeof pipelineChangeSchema>;

export const refreshSchema = z
  .object({
    id: z.uuid(),
    at: z.iso.datetime(),
    mode: z.enum(['incremental', 'full', 'failed']),
    reason: z.string(),
    instant: z.string().nullable().describe('Its commit.'),
    upserted: z.number(),
    deleted: z.number(),
    bytesRead: z.number(),
    wallMs: z.number(),
    cpuMs: z.number(),
  })
  .meta({ id: 'Refresh' });
export type Refresh = z.infer<typeof refreshSchema>;

const DERIVED_STATES = ['backfilling', 'current', 'behind', 'gated', 'paused', 'failing'] as const;

const derivedSchema = z.object({
  id: z.uuid(),
  name: z.string(),
  sql: z.string(),
  table: z.object({ id: z.uuid(), name: z.string(), path: z.string() }),
  sources: z.array(
    z.object({
      id: z.uuid(),
      name: z.string(),
      instant: z.string().nullable().describe('The last write that the table reflects.'),
    }),
  ),
  mode: z.enum(['incremental', 'full']).describe("Whether a refresh goes by its sources' changes."),
  modeReason: z.string(),
  nondeterministic: z.array(z.string()).describe('What in its SQL can give the same rows another result.'),
  paused: z.boolean(),
  state: z.enum(DERIVED_STATES),
  reason: z.string().describe('Why it is in this state.'),
  lagSeconds: z.number().describe('Since a write of a source was seen that it still lacks.'),
  adminsOnly: z.string().nullable().describe('Why only admins may read its table.'),
  lastRefresh: refreshSchema.nullable(),
  createdBy: z.string(),
  createdAt: z.iso.datetime(),
});
export type Derived = z.infer<typeof derivedSchema>;

export const pipelineSchema = derivedSchema
  .extend({ key: z.array(z.string()), gated, liftsMasks })
  .meta({ id: 'Pipeline' });
export type Pipeline = z.infer<typeof pipelineSchema>;

export const projectionSchema = derivedSchema
  .extend({
    maxStalenessSeconds,
    hits: z.number(),
    misses: z.number().describe('Queries of its tables that no projection answered.'),
    hitRate: z.number().nullable(),
    savedMs: z
      .number()
      .describe('An estimate: for each hit, the time that reading its sources last took, less its own.'),
  })
  .meta({ id: 'Projection' });
export type Projection = z.infer<typeof projectionSchema>;

export const lineageQuerySchema = z.object({
  table: z
    .uuid()
    .optional()
    .describe('Only the step or projection that writes this table, and what leads to it.'),
});
export type LineageQuery = z.infer<typeof lineageQuerySchema>;

export const suggestionQuerySchema = z.object({
  minMs: z.coerce
    .number()
    .min(0)
    .max(86_400_000)
    .default(500)
    .describe('The least mean time of its queries.'),
  minRuns: z.coerce.number().int().min(1).max(1_000_000).default(3),
});
export type SuggestionQuery = z.infer<typeof suggestionQuerySchema>;

export const suggestionSchema = z.object({
  id: z.string(),
  sql: z.string().describe('Of a projection that would have answered them.'),
  runs: z.int(),
  meanMs: z.number(),
  lastAt: z.iso.datetime(),
});
export type Suggestion = z.infer<typeof suggestionSchema>;

export const lineageNodeSchema = z.object({
  id: z.uuid().describe('Of the ingestion, the table, the step or the projection.'),
  kind: z.enum(['ingestion', 'table', ...DERIVED_KINDS]),
  name: z.string(),
  tableId: z.uuid().describe('The table that it is, or that it writes to.'),
  upstream: z.array(z.uuid()),
  state: z.string(),
  health: healthSchema.describe("The worse of its own state and its table's health."),
  lagSeconds: z.number().nullable().describe('The greatest on any way to it. Null if that is unknown.'),
});
export type LineageNode = z.infer<typeof lineageNodeSchema>;
