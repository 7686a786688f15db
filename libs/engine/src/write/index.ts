export type { Batch } from './batch.ts';
export type * from './receipt.ts';
export * from './table-writer.ts';
export * from './write-file.ts';
