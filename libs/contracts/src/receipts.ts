import { z } from 'zod';
import { serviceSchema } from './job-requests.ts';
import {
  cleaningFields,
  expiredPartitionSchema,
  fileTotalsSchema,
  namedInstantSchema,
  upkeepFields,
} from './plans.ts';
import type { Service } from './services/declarations.ts';

const change = { before: fileTotalsSchema, after: fileTotalsSchema };
const rows = { rows: z.number(), checksum: z.string() };

const totals = z.object({
  verified: z.boolean().describe('The result was read back from storage, and found as planned.'),
  ...change,
  wallMs: z.number(),
  cpuMs: z.number(),
});

const baseReceipt = totals.extend({
  instant: z.string().nullable().describe('Null for work that has no instant of its own.'),
  plannedBy: z.enum(['laketender', 'writer']),
  rolledBackAttempt: z.boolean(),
});

function receiptOf<S extends Service, Shape extends z.ZodRawShape>(service: S, shape: Shape) {
  return baseReceipt.extend({ engine: z.literal('native'), service: z.literal(service) }).extend(shape);
}

const skippingSchema = z
  .object({ column: z.string(), before: z.number(), after: z.number(), afterByRowGroup: z.number() })
  .describe(
    "The share of the rewritten rows, from 0 to 1, that a filter for one of the column's values skips.",
  );
export type Skipping = z.infer<typeof skippingSchema>;

const sharingSchema = z
  .object({
    batches: z.int(),
    workers: z.int().describe('How many workers finished a batch.'),
    reruns: z
      .int()
      .describe('How often a batch was started again, after a run that died, stopped or failed.'),
  })
  .describe("Present if the plan was offered to the pool's other workers. `cpuMs` includes their batches.");
export type Sharing = z.infer<typeof sharingSchema>;

const rewrite = { ...rows, sharing: sharingSchema.optional() };

const nativeReceiptSchema = z.discriminatedUnion('service', [
  receiptOf('compaction', {
    ...rewrite,
    fileGroups: z.array(
      z.object({
        partition: z.string(),
        fileId: z.string(),
        baseFile: z.string(),
        inserts: z.number(),
        updates: z.number(),
        deletes: z.number(),
        returningKeys: z
          .number()
          .optional()
          .describe(
            'Deleted keys that were written again meanwhile, and that stay in the new file for the index to find.',
          ),
        ...rows,
        ...change,
      }),
    ),
  }),
  receiptOf('clustering', {
    ...rewrite,
    sortBy: z.array(z.string()),
    layout: z.enum(['linear', 'zorder']),
    skipping: z.array(skippingSchema),
    groups: z.array(
      z.object({
        partition: z.string(),
        replacedFileIds: z.array(z.string()),
        baseFiles: z.array(z.string()),
        ...rows,
        ...change,
      }),
    ),
  }),
  receiptOf('cleaning', { ...cleaningFields, partitions: z.int() }),
  receiptOf('archival', { ...upkeepFields, archiveFile: z.string().nullable() }),
  receiptOf('metadata', upkeepFields),
  receiptOf('rollback', {
    rolledBack: namedInstantSchema,
    planKept: z.boolean(),
    reachedMetadataTable: z.boolean(),
  }),
  receiptOf('restore', { savepoint: z.string(), undone: z.array(namedInstantSchema) }),
  receiptOf('expiry', { partitions: z.array(expiredPartitionSchema) }),
  receiptOf('savepoint', { change: z.enum(['created', 'deleted']) }),
  receiptOf('repair', {
    rule: z.string(),
    actions: z.array(z.string()),
    keptIn: z.string().nullable().describe('The folder of the table that holds a copy of each removed file.'),
  }),
]);
export type NativeReceipt = z.infer<typeof nativeReceiptSchema>;

const sparkApplicationSchema = z.object({
  applicationId: z.string(),
  master: z.string(),
  version: z.string(),
  bundle: z.string(),
});

const sparkReceiptSchema = baseReceipt.extend({
  engine: z.literal('spark'),
  service: serviceSchema,
  verification: z.object({
    method: z.string(),
    when: z.enum(['before-commit', 'after-commit']),
    limitedBy: z.string().optional(),
  }),
  rows: z.number().optional(),
  checksum: z.string().optional(),
  removedInstants: z.array(z.string()).optional(),
  spark: sparkApplicationSchema,
});
export type SparkReceipt = z.infer<typeof sparkReceiptSchema>;

const planReceiptSchema = z.discriminatedUnion('engine', [nativeReceiptSchema, sparkReceiptSchema]);
export type PlanReceipt = z.infer<typeof planReceiptSchema>;

/** What a job did: the totals, and each plan that it committed. */
export const jobReceiptSchema = totals
  .extend({
    engine: z.enum(['native', 'spark']).describe('Spark, if it ran any of the plans.'),
    rows: z.number().optional().describe('Of a compaction or a clustering.'),
    plans: z.array(planReceiptSchema),
  })
  .meta({ id: 'Receipt' });
export type JobReceipt = z.infer<typeof jobReceiptSchema>;

const trialResult = fileTotalsSchema.extend({ ...rows, wallMs: z.number() });

/** How the two engines' rows compared, on copies of one plan's inputs. */
export const trialSchema = z
  .object({
    status: z.enum(['same', 'different']),
    service: z.enum(['compaction', 'clustering']),
    inputs: fileTotalsSchema.extend({ instant: z.string().nullable(), fileGroups: z.int() }),
    native: trialResult,
    spark: trialResult.extend(sparkApplicationSchema.shape),
    differingKeys: z.number(),
    examples: z.array(
      z.object({
        partition: z.string(),
        key: z.string().nullable(),
        kind: z.enum(['only-native', 'only-spark', 'values']),
      }),
    ),
  })
  .meta({ id: 'Trial' });
export type Trial = z.infer<typeof trialSchema>;
