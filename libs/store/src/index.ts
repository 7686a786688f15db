export { startEmbeddedDatabase, type EmbeddedDatabase } from './embedded/embedded-database.ts';
export { JobLedger, storable, type Attempt, type JobRow } from './job-ledger.ts';
export { repeat, type Loop } from './loop.ts';
export { isUniqueViolation, lockColumn, toJob, toTableSettings, type TableRow } from './rows.ts';
export { redact, withoutSecrets } from './secrets.ts';
export { Store, type Log, type StoreOptions } from './store.ts';
export { OutsideRootsError, TableRoots, UnusablePathError } from './table-roots.ts';
