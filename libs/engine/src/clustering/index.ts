export * from './cluster-table.ts';
export type * from './receipt.ts';
export type { Skipping } from './skipping.ts';
