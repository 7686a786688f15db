import { z } from 'zod';
import { writerSignsSchema } from './writers.ts';

// The facts about a table that the scheduler's decisions rest on. None depends on a profile or
// on the time of the observation, so a decision can be made again, or previewed under another
// profile, without reading storage.

/** The services that a profile can run automatically, in the order in which one table needs them. */
export const SCHEDULED_SERVICES = [
  'rollback',
  'compaction',
  'clustering',
  'expiry',
  'cleaning',
  'archival',
  'metadata',
] as const;
export const scheduledServiceSchema = z.enum(SCHEDULED_SERVICES);
export type ScheduledService = z.infer<typeof scheduledServiceSchema>;

/**
 * The totals count a slice below this size as small, whatever the profile. It is Hudi's default
 * limit for a small file.
 */
export const SMALL_FILE_BYTES = 100 * 1024 * 1024;

export const MAX_CROWDED_PARTITIONS = 100;
export const MAX_SIZES = 64;
export const MAX_SUPERSEDED = 200;
export const MAX_OLD_WRITES = 100;

const moment = z.iso.datetime();

export const pendingInstantSchema = z.object({
  time: z.string(),
  kind: z.enum(['write', 'compaction', 'clustering', 'cleaning', 'rollback', 'other']),
  state: z.enum(['requested', 'inflight']),
  since: moment,
  attemptBy: z.enum(['laketender', 'other']).nullable().describe('Null for a plan that nobody has begun.'),
  heartbeatAt: moment.nullable(),
  lostHeartbeat: z.boolean().optional().describe('A write had a heartbeat, and its writer has removed it.'),
  markedAt: moment.optional().describe('When a write without a heartbeat last announced a data file.'),
  overtakenBy: z
    .string()
    .optional()
    .describe(
      'A later write which shows that the writer has given this one up, unless its heartbeat goes on.',
    ),
});
export type PendingInstant = z.infer<typeof pendingInstantSchema>;

export const factsSchema = z.object({
  type: z.enum(['COPY_ON_WRITE', 'MERGE_ON_READ']),
  tableVersion: z.int(),
  writerSigns: writerSignsSchema,
  properties: z
    .object({
      payloadClass: z.string().nullable(),
      customMerge: z.string().nullable().describe("What only Hudi's own code can merge by."),
      hasChangeData: z.boolean(),
    })
    .default({ payloadClass: null, customMerge: null, hasChangeData: false })
    .describe("What a writer's settings must agree with."),
  pending: z.array(pendingInstantSchema),
  lateCommits: z
    .array(z.string())
    .optional()
    .describe('Writes that reached the metadata table after they were rolled back.'),
  savepoints: z.array(z.string()).optional().describe('Oldest first.'),
  writes: z.object({
    completed: z.int().describe('In the active timeline, compactions and clusterings included.'),
    oldest: z.array(z.object({ time: z.string(), at: moment })).describe('The first of those.'),
    lastAt: moment.nullable().describe("When a writer's last commit completed."),
    intervalMs: z.number().optional().describe("The median time between the writers' last few commits."),
    recordsPerSecond: z.number().nullable().describe("Changed by the writers' recent commits."),
    amplification: z
      .number()
      .nullable()
      .describe('Rows that those commits wrote for each that they changed.'),
  }),
  backlog: z
    .object({
      fileGroups: z.int(),
      baseBytes: z.number(),
      logFiles: z.int(),
      logBytes: z.number(),
      deltaCommits: z.int().describe('Completed since the last compaction was planned.'),
      oldestLogAt: moment.nullable(),
    })
    .describe('The latest slices that have committed logs, and that no pending plan claims.'),
  crowded: z
    .array(
      z.object({
        partition: z.string(),
        lastWriteAt: moment.describe('By a writer. A service does not count.'),
        bytes: z.number(),
        sizes: z.array(z.number()).describe('Of its smallest slices that no pending plan claims, ascending.'),
      }),
    )
    .describe('The partitions with the most small slices, each with two or more.'),
  superseded: z
    .array(
      z.object({
        time: z.string().describe('The instant that put other files in their place.'),
        at: moment,
        writesAfter: z.int().describe('Completed writes with a later instant.'),
        files: z.int(),
        bytes: z.number(),
        heldBy: z.string().optional().describe('A pending instant that may still read them.'),
      }),
    )
    .describe(
      'Files of no latest slice and no savepoint, oldest first. The last entry takes in any further ones.',
    ),
  oldestPartitionAt: moment
    .nullable()
    .describe(
      "The earliest of the times at which each partition's rows were last written. Services do not count.",
    ),
  mayHaveOlderPartition: z
    .boolean()
    .optional()
    .describe(
      'Some files are of archived commits, which may have been services that only rewrote older rows.',
    ),
  oldestPartitionDate: moment
    .nullable()
    .optional()
    .describe("The earliest end of a date that a partition's path names."),
  metadataDeltaCommits: z.int().nullable().describe("Since the metadata table's last compaction."),
  runByOthers: z
    .partialRecord(scheduledServiceSchema, z.object({ time: z.string(), at: moment }))
    .describe('The last instant of each service that something other than Laketender completed.'),
});
export type Facts = z.infer<typeof factsSchema>;
