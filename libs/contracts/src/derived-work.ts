import { lockSchema } from '@laketender/locks/lock-spec';
import { z } from 'zod';
import { DERIVED_KINDS } from './derived.ts';
import { pinSchema } from './snapshots.ts';
import { writerSchema } from './writers.ts';

// What passes between the API, a worker and its processes about a projection or a pipeline's step.

const kind = z.enum(DERIVED_KINDS);
const placeSchema = z.object({ name: z.string(), location: z.string() });
const names = z.array(z.string());

export const sketchSchema = z.object({
  kind,
  name: z.string(),
  sql: z.string(),
  key: names,
  partitionBy: names,
});
export type Sketch = z.infer<typeof sketchSchema>;

export const designSchema = z.object({
  sources: z.array(placeSchema.extend({ keepFrom: z.string() })),
  reads: names.nullable(),
  schema: z.string(),
  dropped: names,
  ...{ key: names, partitionBy: names, nondeterministic: names },
  whyFull: z.string().nullable(),
});
export type Design = z.infer<typeof designSchema>;

/** How far each source may be read, by table id. A source that is not listed is read to its latest write. */
export const releaseSchema = z.record(z.string(), pinSchema.shape.point);
export type Release = z.infer<typeof releaseSchema>;

export const refreshOrderSchema = z.object({
  kind,
  sql: z.string(),
  sources: z.array(
    placeSchema.extend({
      timezone: z.string().optional(),
      release: z.string().optional(),
      until: pinSchema.shape.point.optional(),
    }),
  ),
  rebuilds: z.boolean(),
  path: z.string(),
  lock: lockSchema,
  writer: writerSchema,
  memoryBytes: z.number().optional(),
});
export type RefreshOrder = z.infer<typeof refreshOrderSchema>;

/** A source of a refresh, by its name in the SQL, and all the names of each of its renamed columns. */
export const sourceRenamesSchema = z.object({ source: z.string(), renames: z.array(names) });
export type SourceRenames = z.infer<typeof sourceRenamesSchema>;

export const refreshReceiptSchema = z.object({
  mode: z.enum(['incremental', 'full', 'none']),
  instant: z.string().nullable(),
  sources: z.array(z.object({ name: z.string(), instant: z.string(), keepFrom: z.string() })),
  ...{ upserted: z.number(), deleted: z.number(), read: z.object({ bytes: z.number() }) },
  ...{ queryMs: z.number(), wallMs: z.number(), cpuMs: z.number() },
});
export type RefreshReceipt = z.infer<typeof refreshReceiptSchema>;

export const offerSchema = placeSchema.extend({
  sql: z.string(),
  maxStalenessSeconds: z.number(),
  sources: z.array(placeSchema),
});
export type Offer = z.infer<typeof offerSchema>;
