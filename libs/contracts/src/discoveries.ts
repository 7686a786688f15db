import { line, pathSchema } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { catalogNameSchema } from './metastores.ts';
import { profileNameSchema } from './profiles.ts';
import { tableChangeSchema } from './tables.ts';
import { slugSchema } from './text.ts';

const discoveryRuleSchema = tableChangeSchema.omit({ name: true }).extend({
  match: line(500).describe(
    'A pattern for the path below the root, with `*` within one folder and `**` across any. In a metastore, for DATABASE.TABLE.',
  ),
  exclude: z.boolean().optional(),
});
export type DiscoveryRule = z.infer<typeof discoveryRuleSchema>;

export const discoverySettingsSchema = z
  .strictObject({
    root: pathSchema.optional().describe('A folder, or a prefix of a store. Give this or a metastore.'),
    metastore: slugSchema.optional().describe('The name of a metastore, whose Hudi tables are registered.'),
    databases: z
      .array(catalogNameSchema)
      .min(1)
      .max(1000)
      .optional()
      .describe("By default, all of the metastore's."),
    rules: z
      .array(discoveryRuleSchema)
      .max(200)
      .default([])
      .describe('Each that matches applies. Tags add up, and otherwise the last wins.'),
    everyMinutes: z.int().min(1).max(100_000).default(15),
    maxDepth: z.int().min(0).max(16).default(6).describe('How many folders below the root a table may lie.'),
  })
  .refine(
    ({ root, metastore }) => (root === undefined) !== (metastore === undefined),
    'must have a root or a metastore, and not both',
  )
  .refine(
    ({ metastore, databases }) => !databases || metastore !== undefined,
    'can have databases only with a metastore',
  );
export type DiscoverySettings = z.infer<typeof discoverySettingsSchema>;

const problems = z.array(z.object({ path: z.string(), error: z.string() })).describe('The first 100.');

export const scanSchema = z.object({
  endedAt: z.iso.datetime(),
  found: z.int(),
  added: z.int(),
  excluded: z.int(),
  problems,
});
export type Scan = z.infer<typeof scanSchema>;

export const discoverySchema = z
  .object({
    name: z.string(),
    ...discoverySettingsSchema.shape,
    lastScan: scanSchema.nullable(),
    nextScanAt: z.iso.datetime(),
  })
  .meta({ id: 'Discovery' });
export type Discovery = z.infer<typeof discoverySchema>;

export const discoveryPreviewSchema = z.object({
  tables: z.array(
    z.object({
      path: z.string(),
      name: z.string().optional().describe('Of a table in a metastore.'),
      action: z.enum(['add', 'registered', 'excluded']),
      profile: profileNameSchema,
      pool: z.string(),
      lock: z.string().nullable(),
      tags: z.array(z.string()),
      owner: z.string().nullable(),
    }),
  ),
  complete: z.boolean().describe('A preview stops at 1,000 tables, or after 20 s.'),
  problems,
});
export type DiscoveryPreview = z.infer<typeof discoveryPreviewSchema>;
