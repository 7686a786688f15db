export * from './clean-table.ts';
export type * from './receipt.ts';
