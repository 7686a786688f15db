import { line, pathSchema } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { jobStateSchema } from './jobs.ts';
import { catalogPlaceSchema, catalogSyncSchema } from './metastores.ts';
import { pageQuerySchema } from './paging.ts';
import { tableNameSchema } from './tables.ts';
import { columnNameSchema, relationNameSchema } from './views.ts';

const eventColumn = {
  column: columnNameSchema,
  unit: z
    .enum(['seconds', 'millis', 'micros'])
    .optional()
    .describe('Of a column of whole numbers that counts from 1970.'),
};
const hours = z.number().positive().max(100_000);

export const eventTimeSchema = z.strictObject({
  ...eventColumn,
  before: z
    .union([line(40), z.int()])
    .describe("A time, or a number in the column's own terms. It is not included."),
});
export type EventTime = z.infer<typeof eventTimeSchema>;

export const newSnapshotSchema = z.strictObject({
  name: relationNameSchema,
  table: tableNameSchema,
  eventTime: eventTimeSchema.optional(),
  keepHours: hours.optional().describe('Without it, the snapshot stays until it is deleted.'),
});
export type NewSnapshot = z.infer<typeof newSnapshotSchema>;

/**
 * Everything that determines a snapshot's rows. Pins are stored, so this schema may only gain
 * optional fields.
 */
export const pinSchema = z.object({
  point: z.object({
    time: z.string(),
    by: z.enum(['request', 'completion']),
    except: z.array(z.string()).optional(),
  }),
  cut: z
    .object({
      ...eventTimeSchema.shape,
      lateFrom: z.string().nullable(),
      replays: z.array(z.tuple([z.string(), z.string()])),
    })
    .optional(),
});

export const snapshotSchema = z
  .object({
    name: z.string(),
    table: z.string(),
    instant: z.string().describe('The last write in it.'),
    eventTime: eventTimeSchema.nullable(),
    savepoints: z.array(z.string()),
    schedule: z.string().nullable(),
    createdBy: z.string(),
    createdAt: z.iso.datetime(),
    expiresAt: z.iso.datetime().nullable(),
  })
  .meta({ id: 'Snapshot' });
export type Snapshot = z.infer<typeof snapshotSchema>;

export const snapshotQuerySchema = pageQuerySchema.extend({ table: tableNameSchema.optional() });
export type SnapshotQuery = z.infer<typeof snapshotQuerySchema>;

export const snapshotStorageSchema = z.object({
  files: z.int().describe('In the slices that its savepoints keep.'),
  bytes: z.number(),
  supersededBytes: z.number().describe('Of those, the bytes that the table itself no longer reads.'),
  missingSavepoints: z.array(z.string()).describe('Someone deleted them, so a cleaner can take its files.'),
  blocksArchival: z
    .boolean()
    .describe("One of its savepoints is the table's oldest, at which archival stops."),
  instantsBehind: z
    .int()
    .describe('The instants from its oldest savepoint on, which stay on the active timeline.'),
});
export type SnapshotStorage = z.infer<typeof snapshotStorageSchema>;

export const scheduleNameSchema = z
  .string()
  .regex(/^[a-z][a-z0-9_]{0,59}$/, 'must be a lower-case letter, then letters, digits or "_"');

export const scheduleSettingsSchema = z.strictObject({
  table: tableNameSchema,
  every: z.enum(['hour', 'day']),
  timezone: line(64).default('UTC').describe('Whose midnight ends a day.'),
  eventTime: z.strictObject(eventColumn),
  latenessMinutes: z
    .int()
    .min(0)
    .max(10_080)
    .default(30)
    .describe('How long after its boundary each is taken.'),
  keepHours: hours.default(168).describe('From its boundary.'),
});
export type ScheduleSettings = z.infer<typeof scheduleSettingsSchema>;

export const snapshotScheduleSchema = z
  .object({
    name: z.string(),
    ...scheduleSettingsSchema.shape,
    nextBoundary: z.iso.datetime(),
    nextAt: z.iso.datetime(),
    lastError: z.string().nullable(),
  })
  .meta({ id: 'SnapshotSchedule' });
export type SnapshotSchedule = z.infer<typeof snapshotScheduleSchema>;

export const newExportSchema = z.strictObject({
  path: pathSchema.describe('An empty or new folder inside the table roots.'),
  format: z.enum(['parquet', 'hudi']),
});

export const exportRequestSchema = newExportSchema
  .extend({
    catalog: catalogPlaceSchema
      .optional()
      .describe('Where a Hudi export is registered once it has succeeded.'),
  })
  .refine(
    ({ format, catalog }) => !catalog || format === 'hudi',
    'only a Hudi export can be registered in a catalog',
  );
export type NewExport = z.infer<typeof exportRequestSchema>;

export const exportSchema = z
  .object({
    id: z.uuid(),
    ...newExportSchema.shape,
    state: jobStateSchema,
    rows: z.int().nullable(),
    error: z.string().nullable(),
    catalog: catalogSyncSchema.nullable(),
    createdAt: z.iso.datetime(),
  })
  .meta({ id: 'Export' });
export type Export = z.infer<typeof exportSchema>;
