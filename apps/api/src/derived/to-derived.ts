import { refreshSchema, type Derived, type Refresh } from '@laketender/contracts/derived';
import type { DetailedDerivation } from '@laketender/store/repositories/derivation-repository';
import type { RefreshRow } from '@laketender/store/rows/models';

/** The context for describing a derived table's state to a caller, including what the caller may be told. */
export interface Visibility {
  now: Date;
  servedPools: Set<string>;
  /** A masked column that the derived table reads, or null. */
  masked: string | null;
  hidesErrors: boolean;
}

export function toDerived(row: DetailedDerivation, visibility: Visibility): Derived {
  const {
    id,
    sql,
    table,
    sources,
    whyFull,
    nondeterministic,
    paused,
    createdBy,
    refreshes: [last],
  } = row;
  return {
    id,
    name: table.name,
    sql,
    table: { id: table.id, name: table.name, path: table.path },
    sources: sources.map(({ tableId, table: { name }, instant }) => ({ id: tableId, name, instant })),
    mode: whyFull === null ? 'incremental' : 'full',
    modeReason:
      whyFull === null
        ? "A refresh goes by its sources' changes."
        : `Each refresh recomputes it in full. ${whyFull}`,
    nondeterministic,
    paused,
    state: stateOf(row),
    reason: reasonOf(row, visibility),
    lagSeconds: lagOf(row, visibility.now),
    adminsOnly: visibility.masked && `It is derived from the masked column ${visibility.masked}.`,
    lastRefresh: last ? toRefresh(last, visibility) : null,
    createdBy,
    createdAt: row.createdAt.toISOString(),
  };
}

export function toRefresh(row: RefreshRow, visibility: Visibility): Refresh {
  const reason = row.mode === 'failed' ? errorFor(row.reason, visibility) : row.reason;
  return refreshSchema.parse({ ...row, reason, at: row.at.toISOString() });
}

export function lagOf({ behindSince }: DetailedDerivation, now: Date): number {
  return behindSince ? Math.max(0, Math.round((now.getTime() - behindSince.getTime()) / 1000)) : 0;
}

export function stateOf({
  paused,
  gateFailure,
  failures,
  rebuildAsked,
  sources,
  behindSince,
}: DetailedDerivation): Derived['state'] {
  if (paused) return 'paused';
  if (gateFailure !== null) return 'gated';
  if (failures > 0) return 'failing';
  if (rebuildAsked !== null || sources.some(({ instant }) => instant === null)) return 'backfilling';
  return behindSince === null ? 'current' : 'behind';
}

function reasonOf(row: DetailedDerivation, visibility: Visibility): string {
  const { lastError, gateFailure, table, holder } = row;
  const state = stateOf(row);
  if (state === 'paused') return 'It is paused, and holds back the cleaners of its sources.';
  if (state === 'gated') return gateFailure!;
  if (state === 'failing') return errorFor(lastError ?? '', visibility);
  if (state === 'current') return 'It reflects every commit that was seen.';
  if (holder !== null) return 'A refresh is running.';
  return visibility.servedPools.has(table.pool)
    ? 'It waits for its turn.'
    : `The pool ${table.pool} has no worker.`;
}

/** Returns the error message unless it is hidden from the caller, since an error can quote a masked value. */
function errorFor(message: string, { hidesErrors }: Visibility): string {
  return hidesErrors ? 'Its refresh failed. An admin is told why.' : message;
}
