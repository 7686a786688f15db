import { sourceSchema } from '@laketender/contracts/ingestion-sources';
import {
  comparisonRequestSchema,
  comparisonSchema,
  ingestionProgressSchema,
  ingestionSettingsSchema,
  type Ingestion,
} from '@laketender/contracts/ingestions';
import { dropSourceSecrets } from '@laketender/store/encryption/source-secrets';
import type { DetailedIngestion } from '@laketender/store/repositories/ingestion-repository';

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
  const isRunning = row.holder !== null;
  const progress = isRunning ? ingestionProgressSchema.nullable().parse(row.progress) : null;
  const working = progress ? (progress.isCopying ? 'copying' : 'running') : 'waiting';
  return {
    id,
    name,
    table,
    paused,
    records,
    warning,
    createdBy,
    source: sourceSchema.parse(dropSourceSecrets(row.source)),
    ...ingestionSettingsSchema.parse(row.settings),
    state: paused ? 'paused' : row.failures > 0 ? 'failing' : working,
    lag: progress?.lag ?? null,
    recordsPerSecond: progress?.recordsPerSecond ?? 0,
    comparison: progress?.comparison ?? null,
    lastComparison: comparisonSchema.nullable().parse(row.lastComparison),
    requested: comparisonRequestSchema.nullable().parse(row.request)?.kind ?? null,
    deadLetters: row.deadLetters,
    lastCommit: lastInstant && lastCommitAt ? { instant: lastInstant, at: lastCommitAt.toISOString() } : null,
    lastError: lastError && lastErrorAt ? { message: lastError, at: lastErrorAt.toISOString() } : null,
    createdAt: row.createdAt.toISOString(),
  };
}
