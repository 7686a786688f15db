import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { slugSchema } from './text.ts';

/** Hive and Glue both keep names in lower case. */
export const catalogNameSchema = z
  .string()
  .regex(/^\w[\w-]{0,127}$/, 'must be 1 to 128 letters, digits, "_" or "-"')
  .toLowerCase();

const openDatabases = z
  .array(catalogNameSchema)
  .max(1000)
  .default([])
  .describe('The databases in which any operator may create entries. An admin of all teams may use any.');

const hiveSchema = z.strictObject({
  kind: z.literal('hive'),
  uris: line(2048).describe('thrift://HOST:PORT[,thrift://HOST:PORT], as in hive.metastore.uris.'),
  principal: line(256)
    .optional()
    .describe(
      "The metastore's Kerberos principal, such as hive/_HOST@REALM. By default, what hive-site.xml says.",
    ),
  openDatabases,
});
export type HiveSettings = z.infer<typeof hiveSchema>;

const secret = line(16_384).nullish().describe('It stays as it is if left out, and null removes it.');

const glueSchema = z.strictObject({
  kind: z.literal('glue'),
  region: z
    .string()
    .regex(/^[a-z0-9-]{1,64}$/, 'must be an AWS region, such as eu-west-1')
    .optional()
    .describe("By default, the server's."),
  catalogId: line(255)
    .optional()
    .describe("The account that owns the catalog. By default, the identity's own."),
  endpoint: line(2048).optional(),
  accessKeyId: line(256).optional().describe("Without a key, the server's own AWS identity is used."),
  secretAccessKey: secret,
  sessionToken: secret,
  roleArn: line(2048).optional().describe('A role to assume.'),
  externalId: line(1224).optional(),
  openDatabases,
});
export type GlueSettings = z.infer<typeof glueSchema>;

export const GLUE_SECRETS = ['secretAccessKey', 'sessionToken'] as const;

export const metastoreSettingsSchema = z.discriminatedUnion('kind', [hiveSchema, glueSchema]);
export type MetastoreSettings = z.infer<typeof metastoreSettingsSchema>;

export const metastoreSchema = z
  .object({
    name: z.string(),
    kind: z.enum(['hive', 'glue']),
    openDatabases: z.array(z.string()),
    settings: z
      .record(z.string(), z.string())
      .describe('Without the secrets. Only an admin of all teams gets them.'),
    secrets: z
      .array(z.string())
      .describe('The names of the secrets that are set. Only an admin of all teams gets them.'),
  })
  .meta({ id: 'Metastore' });
export type MetastoreView = z.infer<typeof metastoreSchema>;

export const catalogPlaceSchema = z.strictObject({
  metastore: slugSchema,
  database: catalogNameSchema,
  table: catalogNameSchema.describe('A merge-on-read table also gets this name with _ro and with _rt.'),
});
export type CatalogPlace = z.infer<typeof catalogPlaceSchema>;

export const catalogSyncSchema = z
  .object({
    ...catalogPlaceSchema.shape,
    state: z
      .enum(['idle', 'pending', 'synced', 'failing'])
      .describe(
        '`idle` until our first work on a discovered table, and `pending` while some work of ours is not yet in the catalog.',
      ),
    syncedAt: z.iso.datetime().nullable(),
    syncedInstant: z.string().nullable().describe('The last commit that was synced.'),
    error: z.string().nullable(),
    nextSyncAt: z.iso.datetime().nullable(),
  })
  .meta({ id: 'CatalogSync' });
export type CatalogSync = z.infer<typeof catalogSyncSchema>;

export const tableCatalogSchema = z.object({ sync: catalogSyncSchema.nullable() });
export type TableCatalog = z.infer<typeof tableCatalogSchema>;
