export * from './restore-table.ts';
export * from './roll-back-table.ts';
export type * from './receipt.ts';
