import { line, useOneOf } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { doctorRuleSchema } from './doctor.ts';

export const serviceSchema = z.enum([
  'compaction',
  'clustering',
  'cleaning',
  'archival',
  'rollback',
  'restore',
  'expiry',
  'metadata',
  'savepoint',
  'savepoint-deletion',
  'trial',
  'repair',
]);
export type Service = z.infer<typeof serviceSchema>;

const count = z.int().min(1).optional();
const bytes = z.int().min(1).optional();
const hours = z.number().min(0).max(100_000).optional();
const instantTime = z.string().regex(/^\d{14,20}$/, 'must be an instant time, such as "20240131120000000"');
const keepFrom = instantTime
  .optional()
  .describe("Also keep all from this instant on, such as a consumer's checkpoint.");
const partitions = z
  .array(line(2048, 0))
  .min(1)
  .max(10_000)
  .optional()
  .describe('Only these, as paths below the table.');
const pendingOnly = z.boolean().default(false).describe('Run the pending plans, and make no new one.');
const dryRun = z.boolean().default(false).describe('Write nothing, and give the plans in `preview`.');
const despiteFlink = z
  .boolean()
  .optional()
  .describe('Also a table that Flink writes. It needs the role admin.');

// Spark's master, jars and settings can run code, so only the worker sets them. No request has
// a field for them.
const onEitherEngine = { dryRun, engine: z.enum(['auto', 'native', 'spark']).default('auto') };
const nativeOnly = {
  dryRun,
  engine: z
    .enum(['auto', 'native'], 'only the native engine runs this service: use "auto" or "native"')
    .default('auto'),
};

const rewriteLimits = { partitions, maxBytes: bytes.describe('How much the new plan may read.') };
const compactionSettings = {
  strategy: z
    .enum(['log-size', 'log-ratio', 'newest-partitions', 'oldest-partitions'])
    .optional()
    .describe('Which file groups come first.'),
  minLogBytes: z.int().min(0).optional().describe('Leave out file groups with less in their logs.'),
  maxPartitions: count.describe('Only the first partitions, in the order of the strategy.'),
};
const clusteringSettings = {
  sortBy: z
    .array(line(1024))
    .min(1)
    .max(64)
    .refine((columns) => new Set(columns).size === columns.length, 'must name each column once')
    .optional(),
  layout: z.enum(['linear', 'zorder']).optional(),
  targetFileBytes: bytes,
  smallFileBytes: bytes.describe('A file slice below this size is small.'),
};
const hasColumnsForLayout = ({
  layout,
  sortBy,
  pendingOnly,
}: {
  layout?: string;
  sortBy?: string[];
  pendingOnly?: boolean;
}) => layout !== 'zorder' || sortBy !== undefined || pendingOnly === true;
const NEEDS_COLUMNS = { path: ['sortBy'], error: 'a Z-order needs the columns to sort by' };

function requestFor<S extends Service, Shape extends z.ZodRawShape>(service: S, shape: Shape) {
  return z.strictObject({ service: z.literal(service), ...shape });
}

const compaction = requestFor('compaction', {
  ...onEitherEngine,
  pendingOnly,
  ...compactionSettings,
  ...rewriteLimits,
});

const clustering = requestFor('clustering', {
  ...onEitherEngine,
  pendingOnly,
  ...clusteringSettings,
  ...rewriteLimits,
  quietMinutes: z
    .number()
    .min(0)
    .max(5_000_000)
    .optional()
    .describe('Leave out partitions that were written to more recently.'),
  force: despiteFlink,
}).refine(hasColumnsForLayout, NEEDS_COLUMNS);

const cleaning = requestFor('cleaning', {
  ...onEitherEngine,
  pendingOnly,
  keepCommits: count.describe('10, if no policy is given. With `keepHours`, what either keeps stays.'),
  keepHours: hours,
  keepVersions: count,
  keepFrom,
  batchFiles: count.describe('How many files one clean instant deletes.'),
}).refine(
  ({ keepCommits, keepHours, keepVersions }) =>
    keepVersions === undefined || (keepCommits ?? keepHours) === undefined,
  'keepVersions goes with neither keepCommits nor keepHours',
);

const timelineBounds = {
  keepMin: z.int().min(2).optional().describe('How many writes stay on the active timeline.'),
  keepMax: z.int().min(2).optional().describe('Nothing is archived until there are more writes than this.'),
};
const hasOrderedBounds = ({ keepMin = 0, keepMax = Infinity }: { keepMin?: number; keepMax?: number }) =>
  keepMin <= keepMax;
const UNORDERED = { path: ['keepMax'], error: 'must be at least keepMin' };

const archival = requestFor('archival', {
  ...onEitherEngine,
  ...timelineBounds,
  keepHours: hours.describe('Also keep the writes of so many hours.'),
  keepFrom,
}).refine(hasOrderedBounds, UNORDERED);

const rollback = requestFor('rollback', {
  ...onEitherEngine,
  pendingOnly,
  instant: instantTime.optional().describe('By default, every failed write whose heartbeat has expired.'),
  force: z
    .boolean()
    .optional()
    .describe("Also a write with no heartbeat, and one of Flink's. It needs the role admin."),
});

const restore = requestFor('restore', {
  ...onEitherEngine,
  savepoint: instantTime,
  lastWrite: instantTime
    .optional()
    .describe('As the dry run gives it. The job is skipped if the table has a later write.'),
}).refine(({ dryRun, lastWrite }) => dryRun || lastWrite !== undefined, {
  path: ['lastWrite'],
  error: 'a restore deletes writes for good, so name the newest that it may undo. A dry run gives it',
});

const expiry = requestFor('expiry', {
  ...nativeOnly,
  olderThanDays: z.number().positive().max(100_000).describe('Drop the partitions that are older.'),
  by: z
    .enum(['last-write', 'partition-date'])
    .optional()
    .describe("The age of a partition's last write, which is the default, or of the date in its path."),
  partitions,
  force: despiteFlink,
});

const metadata = requestFor('metadata', {
  ...nativeOnly,
  ...timelineBounds,
  compactAfter: count.describe('A compaction is due at so many delta commits.'),
  force: z
    .boolean()
    .optional()
    .describe('Do it now, though the writers could, and though no compaction is due.'),
}).refine(hasOrderedBounds, UNORDERED);

const savepoint = requestFor('savepoint', {
  ...nativeOnly,
  instant: instantTime.optional().describe('By default, the latest completed write.'),
  comment: line(1000).optional(),
});

const savepointDeletion = requestFor('savepoint-deletion', { ...nativeOnly, instant: instantTime });

const trial = requestFor('trial', {
  dryRun: z.literal(false, 'a trial never writes to the table, so it has no dry run').default(false),
  engine: z.literal('auto', 'a trial runs both engines').default('auto'),
  of: z.enum(['compaction', 'clustering']).default('compaction'),
  ...compactionSettings,
  ...clusteringSettings,
  ...rewriteLimits,
})
  .refine(hasColumnsForLayout, NEEDS_COLUMNS)
  .superRefine((request, context) => {
    const foreign = request.of === 'compaction' ? clusteringSettings : compactionSettings;
    for (const name of Object.keys(foreign).filter((name) => name in request)) {
      context.addIssue({ code: 'custom', path: [name], message: `is no setting of ${request.of}` });
    }
  });

const repair = requestFor('repair', { ...nativeOnly, rule: doctorRuleSchema, force: despiteFlink });

export const newJobSchema = z.discriminatedUnion(
  'service',
  [
    compaction,
    clustering,
    cleaning,
    archival,
    rollback,
    restore,
    expiry,
    metadata,
    savepoint,
    savepointDeletion,
    trial,
    repair,
  ],
  { error: (issue) => (issue.code === 'invalid_union' ? useOneOf(serviceSchema.options) : undefined) },
);
export type NewJob = z.infer<typeof newJobSchema>;
export type NewJobBody = z.input<typeof newJobSchema>;
export type RequestFor<S extends Service> = Extract<NewJob, { service: S }>;
