export * from './restore-table.ts';
export * from './roll-back-table.ts';
export { chooseRollbacks, type RollbackChoice } from './choice.ts';
export type * from './receipt.ts';
