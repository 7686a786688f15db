import { z } from 'zod';
import { serviceSchema } from './job-requests.ts';
import type { Service } from './services/declarations.ts';

export const fileTotalsSchema = z.object({ files: z.int(), bytes: z.number() });
export type FileTotals = z.infer<typeof fileTotalsSchema>;

export const namedInstantSchema = z.object({ time: z.string(), action: z.string() });
export type NamedInstant = z.infer<typeof namedInstantSchema>;

export const expiredPartitionSchema = fileTotalsSchema.extend({
  partition: z.string(),
  lastWrite: z.string(),
});

export const cleaningFields = {
  policy: z.string(),
  oldestReadable: z.string().nullable().describe('The oldest write to which time travel still works.'),
  droppedPartitions: z.array(z.string()),
};

/** The fields of every plan. The totals count the files that the service would read or remove. */
const basePlan = fileTotalsSchema.extend({
  instant: z.string().nullable().describe('Null for a plan that is yet to be made.'),
});

function planOf<S extends Service, Shape extends z.ZodRawShape>(service: S, shape: Shape) {
  return basePlan.extend({ engine: z.literal('native'), service: z.literal(service) }).extend(shape);
}

/**
 * Archival and the metadata table's maintenance depend on each other, so a job of either
 * service can run any of these steps.
 */
export const upkeepFields = {
  step: z.enum(['archival', 'metadata-archival', 'metadata-compaction', 'metadata-cleaning']),
  instants: z.int().optional().describe('How many an archival moves, from `first` to `last`.'),
  first: z.string().optional(),
  last: z.string().optional(),
};

const savepointFields = {
  instant: z.string(),
  createdBy: z.string(),
  comment: z.string(),
  missingFiles: z.int(),
};

const nativePlanSchema = z.discriminatedUnion('service', [
  planOf('compaction', { fileGroups: z.int() }),
  planOf('clustering', { partitions: z.array(z.string()), fileGroups: z.int(), outputs: z.int() }),
  planOf('cleaning', {
    ...cleaningFields,
    paths: z.array(z.string()).describe('Up to 1,000 in a job. `files` counts them all.'),
  }),
  planOf('archival', upkeepFields),
  planOf('metadata', upkeepFields),
  planOf('rollback', { rolledBack: namedInstantSchema, rollbackLogs: z.int() }),
  planOf('restore', { savepoint: z.string(), undone: z.array(namedInstantSchema) }),
  planOf('expiry', { partitions: z.array(expiredPartitionSchema) }),
  planOf('savepoint', savepointFields),
  planOf('savepoint-deletion', savepointFields),
  planOf('repair', { rule: z.string(), action: z.string() }),
]);
export type NativePlan = z.infer<typeof nativePlanSchema>;

export const planSchema = z.discriminatedUnion('engine', [
  nativePlanSchema,
  basePlan.extend({ engine: z.literal('spark'), service: serviceSchema }),
]);
export type Plan = z.infer<typeof planSchema>;

/** What a dry run found. */
export const previewSchema = z
  .object({
    plans: z.array(planSchema),
    lastWrite: z.string().optional().describe('Of a restore: pass it on in the request for the real one.'),
  })
  .meta({ id: 'Preview' });
export type Preview = z.infer<typeof previewSchema>;
