import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { pageQuerySchema } from './paging.ts';
import { instantSchema, observationSchema } from './timeline.ts';

export const timelineEntrySchema = instantSchema
  .extend({
    kind: z
      .enum([
        'write',
        'compaction',
        'logcompaction',
        'clustering',
        'expiry',
        'cleaning',
        'rollback',
        'restore',
        'savepoint',
        'indexing',
      ])
      .describe('What it does, which its action does not always say. It stays the same in every state.'),
    operation: z.string().nullable().describe("Hudi's name for what a completed write did, such as UPSERT."),
    startedAt: z.iso.datetime(),
    endedAt: z.iso
      .datetime()
      .nullable()
      .describe('Null while it is pending. Its start, where nothing records its end.'),
    runBy: z
      .enum(['laketender', 'other'])
      .nullable()
      .describe('Null for a plan that nobody has begun, and where nothing tells.'),
  })
  .meta({ id: 'TimelineEntry' });
export type TimelineEntry = z.infer<typeof timelineEntrySchema>;

export const instantQuerySchema = z.object({
  action: line(32)
    .optional()
    .describe('A savepoint has the time of its write. Without this, the write is meant.'),
});
export type InstantQuery = z.infer<typeof instantQuerySchema>;

export const instantFilesQuerySchema = pageQuerySchema.extend(instantQuerySchema.shape);
export type InstantFilesQuery = z.infer<typeof instantFilesQuerySchema>;

const writeStatsSchema = z.object({
  bytes: z.number(),
  rows: z.number(),
  inserts: z.number(),
  updates: z.number(),
  deletes: z.number(),
});

export const instantDetailSchema = timelineEntrySchema.extend({
  partitions: z.int(),
  files: z.int().describe('How many its list of files holds.'),
  written: writeStatsSchema,
});
export type InstantDetail = z.infer<typeof instantDetailSchema>;

export const instantFileSchema = z.object({
  partition: z.string(),
  fileId: z.string().nullable(),
  name: z.string().nullable().describe('Null for a file group that is replaced as a whole.'),
  role: z.enum(['written', 'replaced', 'input', 'deleted', 'kept']),
  stats: writeStatsSchema.nullable(),
});
export type InstantFile = z.infer<typeof instantFileSchema>;

export const partitionQuerySchema = pageQuerySchema.extend({
  sort: z.enum(['name', 'size', 'backlog', 'smallFiles', 'lastWrite']).default('name'),
  order: z.enum(['asc', 'desc']).optional().describe('By default names ascend, and all else descends.'),
  search: line(1024).optional().describe('Part of a path, in any case.'),
});
export type PartitionQuery = z.infer<typeof partitionQuerySchema>;

export const partitionSchema = observationSchema
  .pick({
    fileGroups: true,
    baseFiles: true,
    baseBytes: true,
    logFiles: true,
    logBytes: true,
    oldestLogAt: true,
    smallFiles: true,
    supersededFiles: true,
    supersededBytes: true,
  })
  .extend({
    partition: z.string().describe('Empty if the table is not partitioned.'),
    lastWriteAt: z.iso.datetime().nullable(),
  });
export type Partition = z.infer<typeof partitionSchema>;

export const partitionFilterSchema = z.object({ partition: line(1024, 0).optional() });
export type PartitionFilter = z.infer<typeof partitionFilterSchema>;

export const fileGroupQuerySchema = pageQuerySchema.extend(partitionFilterSchema.shape);
export type FileGroupQuery = z.infer<typeof fileGroupQuerySchema>;

export const fileSizesSchema = z.object({
  smallFileBytes: z.number(),
  bins: z.array(
    z.object({
      fromBytes: z.number(),
      toBytes: z.number().nullable().describe('Not included. Null in the last bin.'),
      slices: z.int(),
      bytes: z.number(),
    }),
  ),
});
export type FileSizes = z.infer<typeof fileSizesSchema>;

const storedFileSchema = z.object({ name: z.string(), bytes: z.number() });

export const fileGroupSchema = z.object({
  partition: z.string(),
  fileId: z.string(),
  pendingCompaction: z.string().nullable(),
  slices: z
    .array(
      z.object({
        baseInstant: z.string(),
        baseFile: storedFileSchema.nullable(),
        logFiles: z.array(storedFileSchema),
      }),
    )
    .describe('Oldest first. A pending compaction opens one that has no base file yet.'),
});
export type FileGroup = z.infer<typeof fileGroupSchema>;

export const columnsSchema = z.object({
  columns: z
    .array(z.object({ name: z.string(), depth: z.int(), type: z.string(), nullable: z.boolean() }))
    .describe('In order, with each nested field after its parent, and named by its whole path.'),
  avro: z.string().nullable().describe('Null until a commit or a property records a schema.'),
  recordKey: z.array(z.string()),
  partitionBy: z.array(z.string()),
  orderBy: z.array(z.string()),
});
export type Columns = z.infer<typeof columnsSchema>;

export const propertySchema = z.object({ name: z.string(), value: z.string() });
export type Property = z.infer<typeof propertySchema>;

export const indexSchema = z.object({
  name: z.string().describe('That of its partition in the metadata table.'),
  state: z.enum(['ready', 'building']),
  columns: z.array(z.string()).describe('Empty where the table records none.'),
  files: z.int(),
  bytes: z.number().describe('On storage, older versions included.'),
});
export type Index = z.infer<typeof indexSchema>;
