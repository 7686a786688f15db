import { line, pathSchema } from '@laketender/common/text-schemas';
import { lockSchema } from '@laketender/locks/lock-spec';
import { z } from 'zod';
import { findingSchema, healthSchema } from './decisions.ts';
import { pageQuerySchema } from './paging.ts';
import { OBSERVE, profileNameSchema, switchesSchema } from './profiles.ts';
import { overridesSchema } from './settings.ts';
import { slugSchema } from './text.ts';
import { observationSchema } from './timeline.ts';
import { writerEvidenceSchema, writerSchema } from './writers.ts';

export const DEFAULT_POOL = 'default';
export const poolNameSchema = slugSchema;

export const tableNameSchema = line(200);

export const MAX_TAGS = 32;
const tagSchema = line(100);
const tagsSchema = z
  .array(tagSchema)
  .max(MAX_TAGS)
  .overwrite((tags) => [...new Set(tags)]);
export const ownerSchema = line(200);

export const newTableSchema = z.strictObject({
  path: pathSchema.describe(
    'An absolute folder as the server sees it, or a URL of S3, HDFS, GCS, Azure or OSS.',
  ),
  name: tableNameSchema.optional().describe("By default, the name in the table's properties."),
  profile: profileNameSchema.default(OBSERVE),
  overrides: overridesSchema.default({}),
  switches: switchesSchema.default([]),
  pool: poolNameSchema.default(DEFAULT_POOL),
  lock: lockSchema.nullish().describe("The writers' lock. Without one, the table is only observed."),
  writer: writerSchema.default({}),
  paused: z.boolean().default(false),
  tags: tagsSchema.optional(),
  owner: ownerSchema.nullish(),
});
export type NewTable = z.infer<typeof newTableSchema>;
export type NewTableBody = z.input<typeof newTableSchema>;

export const tableChangeSchema = z.strictObject({
  name: tableNameSchema.optional(),
  profile: profileNameSchema.optional(),
  overrides: overridesSchema.optional().describe('They take the place of all that the table had.'),
  switches: switchesSchema.optional(),
  pool: poolNameSchema.optional(),
  lock: lockSchema.nullish().describe('Null withdraws the declaration.'),
  writer: writerSchema.optional(),
  paused: z.boolean().optional(),
  tags: tagsSchema.optional(),
  owner: ownerSchema.nullish(),
});
export type TableChange = z.infer<typeof tableChangeSchema>;

const tableFilterSchema = z.strictObject({
  search: line(200).optional().describe('Part of a name, in any case.'),
  profile: line(200).optional(),
  pool: poolNameSchema.optional(),
  tag: tagSchema.optional(),
  owner: ownerSchema.optional(),
  type: observationSchema.shape.type.optional(),
  paused: z.enum(['true', 'false']).optional(),
  health: healthSchema.optional(),
  missesObjective: z.enum(['true', 'false']).optional(),
});
export type TableFilter = z.infer<typeof tableFilterSchema>;

export const tableQuerySchema = pageQuerySchema.extend(tableFilterSchema.shape).extend({
  sort: z.enum(['name', 'backlog', 'size', 'smallFiles', 'lastWrite', 'health']).default('name'),
  order: z.enum(['asc', 'desc']).optional().describe('By default names ascend, and all else descends.'),
});
export type TableQuery = z.infer<typeof tableQuerySchema>;

export const bulkChangeSchema = z.strictObject({
  tables: z
    .union(
      [z.array(z.uuid()).max(20_000), tableFilterSchema],
      'must be a list of at most 20000 ids, or a filter such as {"tag": "gold"}',
    )
    .describe('Ids, or a filter as for the list of tables. An empty filter means every table.'),
  change: tableChangeSchema
    .pick({ profile: true, pool: true, paused: true, owner: true })
    .extend({ addTags: tagsSchema.optional(), removeTags: tagsSchema.optional() })
    .refine((change) => Object.keys(change).length > 0, 'must name something to change'),
});
export type BulkChange = z.infer<typeof bulkChangeSchema>;

export const bulkOutcomeSchema = z.object({
  matched: z.int(),
  changed: z.int().describe('Fewer, if someone changed the policy of some, or unregistered them, meanwhile.'),
});
export type BulkOutcome = z.infer<typeof bulkOutcomeSchema>;

export const tableSchema = z
  .object({
    id: z.uuid(),
    name: z.string(),
    path: z.string(),
    tags: z.array(z.string()),
    owner: z.string().nullable(),
    profile: profileNameSchema,
    overrides: overridesSchema,
    switches: switchesSchema,
    pool: z.string(),
    lock: lockSchema.nullable(),
    writer: writerSchema,
    writerEvidence: writerEvidenceSchema.nullable(),
    paused: z.boolean(),
    observation: observationSchema,
    observedAt: z.iso.datetime(),
    observationError: z.string().nullable().describe('Why the latest observation failed, if it did.'),
    health: healthSchema,
    score: z.int().describe('From 100, with no finding, down to 0.'),
    missesObjective: z.boolean(),
    findings: z.array(findingSchema).describe('As of the last decision, the worst first.'),
    createdAt: z.iso.datetime(),
  })
  .meta({ id: 'Table' });
export type Table = z.infer<typeof tableSchema>;
