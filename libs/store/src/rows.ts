import { newJobSchema } from '@laketender/contracts/job-requests';
import { jobResultSchema, type Job } from '@laketender/contracts/jobs';
import { tablePolicySchema, type TablePolicy } from '@laketender/contracts/profiles';
import type { Table } from '@laketender/contracts/tables';
import { writerSchema } from '@laketender/contracts/writers';
import { lockSchema, type LockSpec } from '@laketender/locks/lock-spec';
import { Prisma, type Job as JobRow, type Table as TableRow } from './generated/client.ts';

export type { TableRow };

/** Returns the settings that the operator has declared for a table. */
export function toTableSettings(
  row: Pick<TableRow, 'pool' | 'lock' | 'writer' | 'paused'>,
): Pick<Table, 'pool' | 'lock' | 'writer' | 'paused'> {
  return {
    pool: row.pool,
    lock: lockSchema.nullable().parse(row.lock),
    writer: writerSchema.parse(row.writer),
    paused: row.paused,
  };
}

export function toTablePolicy({
  profile,
  overrides,
  switches,
}: Pick<TableRow, keyof TablePolicy>): TablePolicy {
  return tablePolicySchema.parse({ profile, overrides, switches });
}

export function toJob(row: Omit<JobRow, 'baseline'> & { table: Job['table'] }): Job {
  const request = newJobSchema.parse(row.request);
  const result = jobResultSchema.parse(row.result ?? {});
  return {
    id: row.id,
    table: { id: row.table.id, name: row.table.name },
    service: request.service,
    request,
    state: row.state,
    reason: row.reason,
    cause: row.cause,
    progress: row.progress,
    attempts: row.attempts,
    pool: row.pool,
    requestedBy: row.requestedBy,
    cancelledBy: row.cancelledBy,
    ...result,
    code: row.state === 'succeeded' ? null : (result.code ?? codeOfState(row)),
    createdAt: row.createdAt.toISOString(),
    startedAt: row.startedAt?.toISOString() ?? null,
    finishedAt: row.finishedAt?.toISOString() ?? null,
  };
}

/**
 * Derives a code from the state, for a job that stored none. A stored job can have a refusal as `skipped`.
 */
function codeOfState({ state, reason }: Pick<JobRow, 'state' | 'reason'>): Job['code'] {
  if (state === 'skipped') return reason.startsWith('Refused: ') ? 'refused' : 'nothing-to-do';
  return state === 'failed' ? 'error' : state === 'cancelled' ? 'cancelled' : null;
}

/** Converts a lock for its JSON column, where Prisma needs `DbNull` to store SQL's NULL. */
export function lockColumn(lock: LockSpec | null | undefined): LockSpec | typeof Prisma.DbNull | undefined {
  return lock === null ? Prisma.DbNull : lock;
}

export function isUniqueViolation(error: unknown): boolean {
  if (!(error instanceof Prisma.PrismaClientKnownRequestError)) return false;
  // A raw statement fails with PostgreSQL's own code.
  return error.code === 'P2002' || (error.code === 'P2010' && error.message.includes('`23505`'));
}
