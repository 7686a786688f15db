import { Prisma } from '../generated/client.ts';
import { NOW } from '../sql/statements.ts';
import { nextObservationIn, OBSERVERS, shareOf, UNSERVED_SHARE } from './observers.ts';

const { sql } = Prisma;

/** The queue of all the kinds that API replicas run. No pool's name starts with `_`. */
const API_QUEUE = '_api';

/** Ends a subquery whose time PostgreSQL would otherwise plan and compute anew at each of its uses. */
const ONCE = sql`OFFSET 0`;

/** How long a query's answer waits for the replica that asked for it. */
export const ANSWER_LIFETIME = sql`interval '30 seconds'`;
/** After this long, a snapshot that is still not pinned was left by a replica that died. */
export const UNPINNED_LIFETIME = sql`interval '1 hour'`;

/**
 * Whether any worker may start a row of `job_batches`. A batch that has failed, or has lost three runs, is left to its
 * job's own process.
 */
export const IS_BATCH_OFFERED = sql`(units IS NOT NULL AND job_batches.holder IS NULL AND failure IS NULL AND runs < 3)`;

/**
 * A kind of background work. Its tasks are not stored a second time: they are whatever its queries find in the
 * tables that hold the work. So no task can be lost or left over, whichever process dies.
 */
interface TaskKindSpec {
  /** Completes the message "Cannot …". */
  action: string;
  /** The BullMQ queue for tasks with this target. Without one, only a sweep starts the tasks. */
  queue: (target: string) => string | null;
  /**
   * Queries that list the tasks, with these columns in this order:
   * - the subject, which names the task among those of its kind;
   * - the id of its table, or null;
   * - the target: the pool or the worker that must run it, or '' if any process may;
   * - the time from which it is due.
   */
  due: Prisma.Sql[];
  /** Like `due`, for tasks that give way to those. */
  background?: Prisma.Sql;
}

/** A kind with one task, which API replicas run from the time that `dueAt` gives. If that is null, it is not due. */
function singleton(action: string, dueAt: Prisma.Sql): TaskKindSpec {
  return { action, queue: () => API_QUEUE, due: [sql`SELECT '', NULL::uuid, '', ${dueAt} ${ONCE}`] };
}

/** A singleton that is always due. Its handler pauses it after each run. */
function periodic(action: string): TaskKindSpec {
  return singleton(action, NOW);
}

function nowIfAny(rows: Prisma.Sql): Prisma.Sql {
  return sql`CASE WHEN EXISTS (SELECT FROM ${rows}) THEN ${NOW} END`;
}

export const TASK_KINDS = {
  job: {
    action: 'start or record a job',
    queue: (pool) => pool,
    due: [
      sql`SELECT id::text, "tableId", pool, coalesce("notBefore", "createdAt") FROM jobs
        WHERE state = 'queued' AND "cancelledBy" IS NULL AND "dryRun"`,
      // Any other job needs its table to itself. The oldest that is due goes first.
      sql`SELECT DISTINCT ON ("tableId", pool) id::text, "tableId", pool, coalesce("notBefore", "createdAt") FROM jobs
        WHERE state = 'queued' AND "cancelledBy" IS NULL AND NOT "dryRun"
          AND NOT EXISTS (SELECT FROM jobs AS other WHERE other."heldTableId" = jobs."tableId")
        ORDER BY "tableId", pool, greatest("notBefore", ${NOW}), id`,
    ],
  },
  'job-batch': {
    action: 'start or record a batch of a job',
    queue: (pool) => pool,
    due: [],
    // Batches give way to queued jobs, which have no other process to run them. A plan's first batches are its largest.
    background: sql`SELECT job_batches.id::text, "tableId", pool,
        job_batches."createdAt" - interval '1 second' + number * interval '1 microsecond'
      FROM job_batches JOIN jobs ON jobs.id = "jobId"
      WHERE ${IS_BATCH_OFFERED} AND jobs.holder IS NOT NULL AND "cancelledBy" IS NULL`,
  },
  query: {
    action: 'start or record a query',
    queue: () => '_queries',
    due: [
      sql`SELECT id::text, NULL::uuid, '', "createdAt" AT TIME ZONE 'UTC' FROM queries WHERE state = 'queued'`,
    ],
  },
  ingestion: {
    action: 'start or record an ingestion',
    queue: (pool) => `_ingestions-${pool}`,
    due: [
      sql`SELECT i.id::text, "tableId", pool, coalesce("notBefore", i."createdAt")
        FROM ingestions AS i JOIN tables ON tables.id = "tableId" WHERE NOT i.paused`,
    ],
  },
  refresh: {
    action: 'start or record a refresh',
    queue: (pool) => `_refreshes-${pool}`,
    due: [
      sql`SELECT d.id::text, "tableId", pool, least("dueAt", ${NOW})
        FROM derivations AS d JOIN tables ON tables.id = "tableId" WHERE released IS NOT NULL AND NOT d.paused`,
    ],
  },
  'full-check': {
    action: 'run a full check',
    queue: (pool) => `_full-checks-${pool}`,
    due: [
      sql`SELECT id::text, id, pool, ${NOW} FROM table_diagnoses JOIN tables ON id = "tableId"
        WHERE "isFullCheckRequested"`,
    ],
    background: sql`SELECT id::text, id, pool, "nextFullCheckAt" FROM table_diagnoses JOIN tables ON id = "tableId"`,
  },
  observation: {
    action: 'observe tables',
    queue: (workerId) => `_observer-${workerId}`,
    due: [
      sql`SELECT id::text, NULL::uuid, id::text, at
        FROM ${OBSERVERS} AS me, LATERAL (SELECT ${nextObservationIn(shareOf(sql`me.id`))} AS at ${ONCE}) AS next`,
    ],
  },
  recovery: {
    action: 'recover the work of a dead process',
    queue: () => null,
    due: [
      sql`SELECT '', NULL::uuid, '', least(
        ${nowIfAny(sql`task_leases WHERE holder IS NOT NULL AND "expiresAt" <= ${NOW}`)},
        ${nowIfAny(sql`jobs WHERE state = 'running' AND holder IS NULL OR state = 'queued' AND "cancelledBy" IS NOT NULL`)},
        ${nowIfAny(sql`queries WHERE state = 'running' AND holder IS NULL`)}) ${ONCE}`,
    ],
  },

  'unserved-observation': singleton(
    'observe the tables of pools without a worker',
    nextObservationIn(UNSERVED_SHARE),
  ),
  scheduling: singleton(
    'schedule',
    sql`least((SELECT min("nextDecisionAt") FROM table_schedules), ${nowIfAny(sql`table_schedules WHERE rank IS NOT NULL`)},
      ${nowIfAny(sql`profiles WHERE "passAfter" IS NOT NULL`)})`,
  ),
  publishing: singleton(
    'publish events',
    sql`least(${nowIfAny(sql`jobs WHERE "eventDue"`)}, ${nowIfAny(sql`table_schedules WHERE "eventDue"`)})`,
  ),
  webhook: {
    action: 'deliver to a webhook',
    queue: () => API_QUEUE,
    due: [
      sql`SELECT "webhookName", NULL::uuid, '', min("nextAttemptAt") FROM deliveries WHERE "nextAttemptAt" IS NOT NULL
        GROUP BY "webhookName"`,
    ],
  },
  scan: {
    action: 'discover tables',
    queue: () => API_QUEUE,
    due: [sql`SELECT name, NULL::uuid, '', "nextScanAt" FROM discoveries`],
  },
  'catalog-sync': {
    action: 'sync a catalog',
    queue: () => '_catalog-syncs',
    due: [sql`SELECT id::text, "tableId", '', "dueAt" FROM catalog_syncs`],
  },
  'quality-checks': singleton(
    'run quality checks',
    sql`(SELECT min(CASE WHEN "awaitsFirstRun" OR "lastWriteAt" <> "seenWriteAt" THEN ${NOW} ELSE "nextRunAt" END)
      FROM checks JOIN table_observations USING ("tableId"))`,
  ),
  'refresh-order': singleton(
    'order the refreshes',
    sql`least(
      ${nowIfAny(sql`derivation_sources JOIN table_observations USING ("tableId") WHERE "seenAt" <> "changedAt"`)},
      (SELECT min(coalesce("notBefore", ${NOW})) FROM derivations
        WHERE "dueAt" IS NOT NULL AND released IS NULL AND NOT paused AND NOT "isAtGate"))`,
  ),
  gate: {
    action: 'try a gate',
    queue: () => API_QUEUE,
    due: [sql`SELECT id::text, "tableId", '', ${NOW} FROM derivations WHERE "isAtGate"`],
  },
  'snapshot-schedules': singleton('take snapshots', sql`(SELECT min("nextAt") FROM snapshot_schedules)`),
  'snapshot-expiry': singleton(
    'expire snapshots',
    sql`least(
      (SELECT min(CASE WHEN "isPinned" THEN "expiresAt" ELSE "createdAt" + ${UNPINNED_LIFETIME} END) FROM snapshots),
      ${nowIfAny(sql`snapshot_pins AS pin WHERE "releaseAt" IS NOT NULL OR NOT EXISTS (
        SELECT FROM snapshots WHERE "tableId" = pin."tableId" AND pin.instant = ANY (savepoints))`)})`,
  ),
  'answer-expiry': singleton(
    'delete the answers that nobody fetched',
    sql`(SELECT min("createdAt") AT TIME ZONE 'UTC' + ${ANSWER_LIFETIME} FROM query_answers)`,
  ),
  'slot-watch': singleton(
    'watch the replication slots',
    nowIfAny(sql`ingestions WHERE source ->> 'kind' = 'postgres'`),
  ),
  'fleet-sample': periodic('sample the fleet'),
  'job-tally': periodic('tally jobs'),
  retention: periodic('delete old records'),
} satisfies Record<string, TaskKindSpec>;

export type TaskKind = keyof typeof TASK_KINDS;

export function specOf(kind: TaskKind): TaskKindSpec {
  return TASK_KINDS[kind];
}

/**
 * Tells the queues that tasks of this kind may have fallen due, for this table or for any. It returns at once, and
 * cannot fail: it only saves the wait for the next sweep.
 */
export type Announce = (kind: TaskKind, tableId?: string) => void;
