export { SecondaryIndexChanges, type SecondaryEntry } from '../metadata-table/secondary-index.ts';
export type { MetadataChanges } from '../metadata-table/delta-commit.ts';
export * from './checkpoints.ts';
export * from './create-table.ts';
export * from './index-declaration.ts';
export * from './past-commits.ts';
export * from './writable.ts';
export type * from './write-attempt.ts';
