import { line, pathSchema } from '@laketender/common/text-schemas';
import { lockSchema } from '@laketender/locks/lock-spec';
import { z } from 'zod';
import { sourceSchema } from './ingestion-sources.ts';
import { catalogPlaceSchema } from './metastores.ts';
import { profileNameSchema } from './profiles.ts';
import { overridesSchema } from './settings.ts';
import { CREATABLE_VERSIONS } from './table-features.ts';
import { ownerSchema, poolNameSchema, tableNameSchema } from './tables.ts';
import { columnNameSchema } from './views.ts';

const columnsSchema = z
  .union([line(2000), z.array(columnNameSchema).min(1).max(32)], 'must be a name, or a list of names')
  .describe('A name, names with commas between them, or a list.');

const cadence = {
  commitSeconds: z.int().min(1).max(3600).describe('How long a record waits for its commit, at most.'),
  commitRecords: z.int().min(1).max(5_000_000).describe('So many records are committed without waiting.'),
};

const writingFields = {
  buckets: z.int().min(1).max(100_000).optional(),
  bucketFields: z.array(columnNameSchema).min(1).max(32).optional(),
  columns: z
    .record(columnNameSchema, line(40))
    .optional()
    .describe('Types for columns, such as {"price": "decimal(10,2)", "at": "timestamp"}.'),
};

export const ingestionSettingsSchema = z.object({ ...cadence, ...writingFields });

export const ingestionTargetSchema = z.strictObject({
  path: pathSchema.describe('The table is created here, unless there is one.'),
  key: columnsSchema.optional().describe("By default that of the table, or a database table's primary key."),
  ordering: columnNameSchema.optional(),
  partitionBy: columnsSchema.optional(),
  type: z.enum(['mor', 'cow', 'MERGE_ON_READ', 'COPY_ON_WRITE']).optional(),
  tableVersion: z.union(CREATABLE_VERSIONS.map((version) => z.literal(version))).optional(),
  partialUpdates: z.boolean().optional().describe('A null leaves the stored value as it is.'),
  index: line(64).optional().describe("The writers' hoodie.index.type."),
  ...writingFields,
  name: tableNameSchema
    .optional()
    .describe("The name to register the table by. By default, the ingestion's."),
  profile: profileNameSchema.optional().describe('By default olap.'),
  overrides: overridesSchema.optional(),
  pool: poolNameSchema.optional(),
  owner: ownerSchema.optional().describe('The team of a table that is not registered yet.'),
  lock: lockSchema
    .optional()
    .describe('For a new table, by default filesystem, or on an object store storage.'),
  catalog: catalogPlaceSchema
    .optional()
    .describe('Where the table is registered, for Spark, Trino and Athena.'),
});
export type IngestionTarget = z.infer<typeof ingestionTargetSchema>;

export const newIngestionSchema = z.strictObject({
  name: line(100),
  source: sourceSchema,
  target: ingestionTargetSchema,
  commitSeconds: cadence.commitSeconds.default(30),
  commitRecords: cadence.commitRecords.default(500_000),
  paused: z.boolean().default(false),
});
export type NewIngestion = z.infer<typeof newIngestionSchema>;

export const ingestionChangeSchema = z.strictObject({
  paused: z.boolean().optional(),
  commitSeconds: cadence.commitSeconds.optional(),
  commitRecords: cadence.commitRecords.optional(),
  columns: writingFields.columns,
  source: z
    .record(z.string(), z.unknown())
    .optional()
    .describe('Fields that replace those of the source. Secrets must be given again with a new address.'),
});
export type IngestionChange = z.infer<typeof ingestionChangeSchema>;

export const ingestionRemovalSchema = z.object({
  force: z.enum(['true', 'false']).optional().describe('Also if its replication slot cannot be dropped.'),
});
export type IngestionRemoval = z.infer<typeof ingestionRemovalSchema>;

const lagSchema = z.object({
  records: z.number().nullable().describe('Messages that are not committed yet. Null for a database.'),
  bytes: z.number().nullable().describe("Of a database's log, that are not read yet."),
  seconds: z.number().describe('The age of the oldest record that is read and not committed.'),
});
export type Lag = z.infer<typeof lagSchema>;

const comparisonKindSchema = z
  .enum(['copy', 'reconciliation'])
  .describe('A copy runs at full speed, and a reconciliation is throttled.');

export const comparisonSchema = z
  .object({
    kind: comparisonKindSchema,
    reason: z.string(),
    startedAt: z.iso.datetime(),
    finishedAt: z.iso.datetime().nullable(),
    rows: z.number().describe('Of the source, that were compared.'),
    written: z.number().describe('Rows that the table lacked, or had with other values.'),
    removed: z.number().describe('Rows that the source no longer had.'),
    otherRows: z
      .number()
      .describe('Rows that the source lacks, and that stay because another writer wrote them.'),
  })
  .meta({ id: 'Comparison' });
export type Comparison = z.infer<typeof comparisonSchema>;

export const copyRequestSchema = z
  .strictObject({
    removeOtherRows: z
      .boolean()
      .default(false)
      .describe('For admins: also delete the rows of other writers that the source lacks.'),
  })
  .prefault({});
export type CopyRequest = z.infer<typeof copyRequestSchema>;

/** A request for a copy or a reconciliation. It is stored until a comparison has fulfilled it. */
export const comparisonRequestSchema = z.object({
  id: z.uuid(),
  kind: comparisonKindSchema,
  by: z.string(),
  removeOtherRows: z.boolean(),
});
export type ComparisonRequest = z.infer<typeof comparisonRequestSchema>;

export const ingestionProgressSchema = z.object({
  isCopying: z.boolean(),
  comparison: comparisonSchema.optional(),
  lag: lagSchema,
  recordsPerSecond: z.number().describe('Over the last minute.'),
});
export type IngestionProgress = z.infer<typeof ingestionProgressSchema>;

export const INGESTION_STATES = ['waiting', 'copying', 'running', 'paused', 'failing'] as const;

export const ingestionSchema = z
  .object({
    id: z.uuid(),
    name: z.string(),
    source: z.looseObject({ kind: z.string() }).describe('Without its secrets.'),
    table: z.object({ id: z.uuid(), name: z.string(), path: z.string() }),
    ...ingestionSettingsSchema.shape,
    paused: z.boolean(),
    state: z.enum(INGESTION_STATES).describe('It is waiting while no worker has it.'),
    lag: lagSchema.nullable().describe('Null while it does not run.'),
    recordsPerSecond: z.number(),
    records: z.number().describe('Committed so far.'),
    deadLetters: z.int(),
    lastCommit: z.object({ instant: z.string(), at: z.iso.datetime() }).nullable(),
    lastError: z.object({ message: z.string(), at: z.iso.datetime() }).nullable(),
    comparison: comparisonSchema
      .nullable()
      .describe("Of a database's table with its copy, while one is under way."),
    lastComparison: comparisonSchema.nullable(),
    requested: comparisonKindSchema.nullable().describe('What was asked for, until it is done.'),
    warning: z.string().nullable(),
    createdBy: z.string(),
    createdAt: z.iso.datetime(),
  })
  .meta({ id: 'Ingestion' });
export type Ingestion = z.infer<typeof ingestionSchema>;

export const deadLetterSchema = z
  .object({
    id: z.uuid(),
    place: z.string().describe('Where the source has it, such as a partition and an offset.'),
    reason: z.string(),
    payload: z.string().describe('At most its first 64 KiB.'),
    encoding: z.enum(['utf8', 'base64']),
    bytes: z.int(),
    isReplaying: z.boolean(),
    createdAt: z.iso.datetime(),
  })
  .meta({ id: 'DeadLetter' });
export type DeadLetter = z.infer<typeof deadLetterSchema>;

export const letterChoiceSchema = z.strictObject({
  ids: z.array(z.uuid()).min(1).max(1000).optional().describe('By default, all.'),
});
export type LetterChoice = z.infer<typeof letterChoiceSchema>;

export const replaySchema = letterChoiceSchema
  .extend({
    payload: z.string().optional().describe("Takes the place of one letter's own."),
    encoding: z.enum(['utf8', 'base64']).default('utf8'),
  })
  .refine(
    ({ ids, payload }) => payload === undefined || ids?.length === 1,
    'a payload goes with exactly one id',
  );
export type Replay = z.infer<typeof replaySchema>;

export const letterCountSchema = z.object({ letters: z.int() });
export type LetterCount = z.infer<typeof letterCountSchema>;
