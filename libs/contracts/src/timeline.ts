import { z } from 'zod';
import { pageQuerySchema } from './paging.ts';

export const instantSchema = z.object({
  time: z.string(),
  action: z.string(),
  state: z.enum(['requested', 'inflight', 'completed']),
  completionTime: z.string().optional(),
});
export type Instant = z.infer<typeof instantSchema>;

export const timelineQuerySchema = pageQuerySchema.extend({
  order: z.enum(['asc', 'desc']).default('asc'),
});
export type TimelineQuery = z.infer<typeof timelineQuerySchema>;

export const savepointSchema = z.object({
  instant: z.string().describe('That of the write which it keeps restorable.'),
  createdBy: z.string(),
  createdAt: z.iso.datetime(),
  comment: z.string(),
  files: z.int().describe('How many files it names.'),
});
export type Savepoint = z.infer<typeof savepointSchema>;

export const fileSliceSchema = z.object({
  partition: z.string(),
  fileId: z.string(),
  baseInstant: z.string(),
  baseFile: z.string().nullable(),
  logFiles: z.array(z.string()),
  baseBytes: z.number(),
  logBytes: z.number(),
});
export type FileSlice = z.infer<typeof fileSliceSchema>;

/** The totals from one observation of a table. */
export const observationSchema = z.object({
  type: z.enum(['COPY_ON_WRITE', 'MERGE_ON_READ']),
  tableVersion: z.int(),
  timelineZone: z.enum(['LOCAL', 'UTC']),
  layoutColumns: z
    .array(z.string())
    .optional()
    .describe('The columns that its keys and partition paths are made of.'),
  instants: z.int(),
  lastInstant: z.string().nullable().describe('The latest completed instant.'),
  pendingCompactions: z.array(z.string()),
  pendingClusterings: z.array(z.string()),
  pendingCleans: z.array(z.string()),
  savepoints: z.array(z.string()),
  partitions: z.int(),
  fileGroups: z.int(),
  baseFiles: z.int(),
  baseBytes: z.number(),
  logFiles: z.int(),
  logBytes: z.number(),
  oldestLogAt: z.iso.datetime().nullable().describe('When the oldest log of a latest slice was committed.'),
  smallFiles: z.int().describe('Latest slices under 100 MiB, in partitions that have two or more of them.'),
  supersededFiles: z.int().describe('Of no latest slice and no savepoint. A clean deletes them in time.'),
  supersededBytes: z.number(),
  lastWriteAt: z.iso.datetime().nullable().describe("When a writer's last commit completed."),
  recordsPerSecond: z.number().nullable().describe("Changed by the writers' recent commits."),
});
export type Observation = z.infer<typeof observationSchema>;
