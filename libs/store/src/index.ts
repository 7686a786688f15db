export { AT_ONCE } from './clock.ts';
export { Prisma } from './generated/client.ts';
export type {
  Check as CheckRow,
  CheckRun as CheckRunRow,
  DeadLetter as DeadLetterRow,
  Derivation as DerivationRow,
  Refresh as RefreshRow,
  Ingestion as IngestionRow,
  Query as QueryRow,
  Snapshot as SnapshotRow,
  SnapshotSchedule as SnapshotScheduleRow,
  View as ViewRow,
  Consumer as ConsumerRow,
  Delivery as DeliveryRow,
  Discovery as DiscoveryRow,
  Event as EventRow,
  Profile as ProfileRow,
  Webhook as WebhookRow,
  Worker as WorkerRow,
} from './generated/client.ts';
export { holdOf, type ClaimedRefresh } from './derivation-repository.ts';
export { startEmbeddedDatabase } from './embedded/embedded-database.ts';
export { AnswerKey } from './encryption/answer-key.ts';
export { UnreadableSecretError } from './encryption/keyring.ts';
export { dropSourceSecrets } from './encryption/source-secrets.ts';
export { syncToDisk } from './embedded/sync-to-disk.ts';
export { allFindingsOf, type DiagnosticInput, type CheckupTurn } from './examinations.ts';
export {
  ABANDONED,
  MAX_FAILURES,
  runsAgain,
  WAITING_FOR_STORAGE,
  type ClaimedJob,
} from './job-repository.ts';
export type { ClaimedIngestion } from './ingestion-repository.ts';
export type { LogWriter } from './job-logs.ts';
export { currentLogFields, withLogFields, type Log, type LogFields } from './log.ts';
export { repeat, type Loop } from './loop.ts';
export { MaskRepository, type Reading, type Secrecy } from './mask-repository.ts';
export { describeOutage } from './outage.ts';
export { QUERY_QUEUE, QUERY_SILENCE_MS } from './query-repository.ts';
export type { Consumer } from './queues.ts';
export type { RedisAddress, RedisSettings } from './redis-connection.ts';
export {
  isUniqueViolation,
  lockColumn,
  toJob,
  toTablePolicy,
  toTableSettings,
  type TableRow,
} from './rows.ts';
export { redact, withoutSecrets } from './secrets.ts';
export { storable, storableJson } from './storable.ts';
export { Store, type StoreOptions } from './store.ts';
export { tablesOf, viewsOpenTo } from './visibility.ts';
