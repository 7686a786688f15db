import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { sqlSchema } from './sql.ts';
import { tableNameSchema } from './tables.ts';
import { callerSchema } from './tokens.ts';

/** The name of a view or a snapshot. Views, snapshots and tables share one namespace. */
export const relationNameSchema = line(100).refine(
  (name) => !/^\.\.?$/.test(name),
  'cannot be part of a URL',
);
export const columnNameSchema = line(200);

const kept = z.int().min(0).max(100);

const maskSchema = z.union(
  [
    z.enum(['redact', 'hash', 'partial']),
    z.strictObject({ partial: z.strictObject({ first: kept.default(0), last: kept.default(0) }) }),
    z.strictObject({ sql: sqlSchema(4000) }),
  ],
  'must be "redact", "hash", "partial", {"partial": {"first", "last"}} or {"sql"}',
);
export type Mask = z.infer<typeof maskSchema>;

export const masksSchema = z.record(columnNameSchema, maskSchema);
export type Masks = z.infer<typeof masksSchema>;

export const maskingSchema = z.object({
  masks: masksSchema,
  adminsOnly: z.string().optional().describe('Why only admins may read its rows, if that is so.'),
});
export type Masking = z.infer<typeof maskingSchema>;

export const maskingChangeSchema = z.strictObject({
  masks: masksSchema,
  liftsMasks: z
    .literal(true)
    .optional()
    .describe('Opens a table that a deleted step or an export has filled from masked columns.'),
});
export type MaskingChange = z.infer<typeof maskingChangeSchema>;

export const viewSettingsSchema = z.strictObject({
  table: tableNameSchema,
  columns: z
    .array(columnNameSchema)
    .min(1)
    .max(10_000)
    .nullish()
    .describe('By default, those that the table has now, without its meta columns.'),
  filter: sqlSchema(10_000).nullish().describe('An SQL condition on the unmasked row.'),
  masks: masksSchema.default({}),
  grants: z.array(callerSchema.shape.name).max(1000).default([]).describe('Names of tokens.'),
});
export type ViewSettings = z.infer<typeof viewSettingsSchema>;

export const newViewSchema = z.strictObject({ name: relationNameSchema, ...viewSettingsSchema.shape });
export type NewView = z.infer<typeof newViewSchema>;

export const viewSchema = z
  .object({
    name: z.string(),
    table: z.string(),
    columns: z.array(z.string()),
    filter: z.string().nullable(),
    masks: masksSchema,
    grants: z.array(z.string()),
    changedBy: z.string(),
    changedAt: z.iso.datetime(),
  })
  .meta({ id: 'View' });
export type View = z.infer<typeof viewSchema>;
