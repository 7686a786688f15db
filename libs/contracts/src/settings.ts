import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';

// The settings of a profile. Those of one run of a service are in services/declarations.ts.

export const WEEKDAYS = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'] as const;

const timeOfDay = z.string().regex(/^([01]\d|2[0-3]):[0-5]\d$/, 'must be a time of day such as "22:00"');

export const windowSchema = z.strictObject({
  from: timeOfDay,
  to: timeOfDay.describe('At or before `from`, it is on the next day.'),
  days: z.array(z.enum(WEEKDAYS)).min(1).max(7).optional().describe('On which it begins. By default, all.'),
  timezone: line(64).refine(isZoneName, 'must be a zone such as "Europe/Paris"').default('UTC'),
});
export type Window = z.infer<typeof windowSchema>;

const count = (description: string, least = 1, most = 100_000) =>
  z.int().min(least).max(most).describe(description);
const span = (description: string) => z.number().min(0).max(1_000_000).describe(description);
const bytes = (description: string) => z.int().min(1024).describe(description);
const enabled = z
  .boolean()
  .describe("Runs the service automatically, and the writers' pending plans for it.");

export const plannerSchema = z.enum(['laketender', 'writer']);
export type Planner = z.infer<typeof plannerSchema>;

const SECTIONS = {
  compaction: z.strictObject({
    enabled,
    planner: z
      .enum(['auto', ...plannerSchema.options])
      .describe('With `writer`, only pending plans are run. `auto` follows from the writer profile.'),
    deltaCommits: count('Compact after this many delta commits.'),
    logAgeMinutes: span('Compact once a log is this old.'),
    logPercent: span('Compact once logs reach this share of their base files.'),
    strategy: z
      .enum(['log-size', 'log-ratio', 'newest-partitions', 'oldest-partitions'])
      .describe('Which file groups come first.'),
    maxBytes: bytes('How much one run may read.'),
  }),
  clustering: z.strictObject({
    enabled,
    planner: plannerSchema.describe('With `writer`, only pending plans are run.'),
    minSmallFiles: count('Cluster a partition that has this many files under half the target size.', 2, 64),
    targetFileBytes: bytes('The size of the new files.'),
    quietMinutes: count(
      'Only partitions that no writer has touched for this long, unless the writers only append.',
      0,
    ),
    sortBy: z.array(line(256)).max(8).describe('Columns to sort by.'),
    layout: z.enum(['linear', 'zorder']).describe('How to sort by several columns.'),
    maxBytes: bytes('How much one run may read.'),
  }),
  cleaning: z.strictObject({
    enabled,
    keepCommits: count('Keep what is needed to read this many commits.'),
    keepHours: count('Also keep this many hours, which should cover the longest query.', 0),
    everyMinutes: span('The least time between two cleans.'),
  }),
  archival: z.strictObject({
    enabled: z.boolean().describe('Runs the service automatically.'),
    keepMin: count('Cut the active timeline to this many writes.', 2),
    keepMax: count('Archive once the active timeline has more writes than this.', 3),
  }),
  rollback: z.strictObject({
    enabled: z.boolean().describe('Rolls back writes that are proven dead.'),
  }),
  metadata: z.strictObject({
    enabled: z.boolean().describe('Serves the metadata table when no writer does.'),
  }),
  expiry: z.strictObject({
    olderThanDays: z
      .number()
      .positive()
      .max(36_500)
      .nullable()
      .describe('Drop partitions that are older than this.'),
    by: z
      .enum(['last-write', 'partition-date'])
      .describe("The age of a partition's last write, or of the date in its path."),
  }),
  scheduling: z.strictObject({
    priority: z.enum(['low', 'normal', 'high']).describe('The rank among the tables of its pool.'),
    windows: z
      .array(windowSchema)
      .max(20)
      .describe('When compaction and clustering may be planned. None means always.'),
    bytesPerDay: bytes(
      'How much compaction and clustering may read of one table in 24 hours. One file group can exceed what is left.',
    ).nullable(),
    engine: z.enum(['auto', 'native', 'spark']).describe('What runs the services.'),
    graceMinutes: span('Work that has been due for longer misses the objective.'),
    standBackMinutes: span('Pause a service for this long after something else has run it.'),
  }),
};

export const settingsSchema = z.strictObject(SECTIONS);
export type Settings = z.infer<typeof settingsSchema>;

/**
 * The settings that a profile or a table overrides. The rest come from the table's profile or the defaults.
 */
export const overridesSchema = z
  .strictObject({
    compaction: SECTIONS.compaction.partial(),
    clustering: SECTIONS.clustering.partial(),
    cleaning: SECTIONS.cleaning.partial(),
    archival: SECTIONS.archival.partial(),
    rollback: SECTIONS.rollback.partial(),
    metadata: SECTIONS.metadata.partial(),
    expiry: SECTIONS.expiry.partial(),
    scheduling: SECTIONS.scheduling.partial(),
  })
  .partial();
export type Overrides = z.infer<typeof overridesSchema>;

export const effectiveSettingSchema = z.object({
  key: z.string().describe('Such as `compaction.deltaCommits`.'),
  value: z.unknown(),
  source: z.enum(['default', 'profile', 'override']),
  profile: z.string().nullable().describe('The profile that the value comes from, if one does.'),
});
export type EffectiveSetting = z.infer<typeof effectiveSettingSchema>;

function isZoneName(timeZone: string): boolean {
  try {
    new Intl.DateTimeFormat('en', { timeZone });
    return true;
  } catch {
    return false;
  }
}
