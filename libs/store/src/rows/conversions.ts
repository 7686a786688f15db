import { newJobSchema } from '@laketender/contracts/job-requests';
import { jobResultSchema, type Job } from '@laketender/contracts/jobs';
import { tablePolicySchema, type TablePolicy } from '@laketender/contracts/profiles';
import type { Table } from '@laketender/contracts/tables';
import { writerSchema } from '@laketender/contracts/writers';
import { lockSchema } from '@laketender/locks/lock-spec';
import type { JobRow, TableRow } from './models.ts';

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
