import { sourceSchema } from '@laketender/contracts/ingestion-sources';
import {
  comparisonRequestSchema,
  comparisonSchema,
  ingestionProgressSchema,
  ingestionSettingsSchema,
  type Ingestion,
} from '@laketender/contracts/ingestions';
import { dropSourceSecrets } from '@laketender/store/encryption/source-secrets';
import type { IngestionRow } from '@laketender/store/models';

export const WITH_DETAILS = {
  include: {
    table: { select: { id: true, name: true, path: true } },
    _count: { select: { deadLetters: true } },
  },
} as const;

export type DetailedIngestion = IngestionRow & Pick<Ingestion, 'table'> & { _count: { deadLetters: number } };

export function toIngestion(row: DetailedIngestion): Ingestion {
  const {
    id,
    name,
    table,
    paused,
    records,
    warning,
    createdBy,
    lastInstant,
    lastCommitAt,
    lastError,
    lastErrorAt,
  } = row;
  const isHeld = row.holder !== null;
  const progress = isHeld ? ingestionProgressSchema.nullable().parse(row.progress) : null;
  const working = progress ? (progress.isCopying ? 'copying' : 'running') : 'waiting';
  return {
    ...{ id, name, table, paused, records, warning, createdBy },
    source: sourceSchema.parse(dropSourceSecrets(row.source)),
    ...ingestionSettingsSchema.parse(row.settings),
    state: paused ? 'paused' : row.failures > 0 ? 'failing' : working,
    lag: progress?.lag ?? null,
    recordsPerSecond: progress?.recordsPerSecond ?? 0,
    comparison: progress?.comparison ?? null,
    lastComparison: comparisonSchema.nullable().parse(row.lastComparison),
    requested: comparisonRequestSchema.nullable().parse(row.request)?.kind ?? null,
    deadLetters: row._count.deadLetters,
    lastCommit: lastInstant && lastCommitAt ? { instant: lastInstant, at: lastCommitAt.toISOString() } : null,
    lastError: lastError && lastErrorAt ? { message: lastError, at: lastErrorAt.toISOString() } : null,
    createdAt: row.createdAt.toISOString(),
  };
}
