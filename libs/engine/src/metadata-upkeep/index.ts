export * from './maintain-metadata.ts';
export type { UpkeepPlan, UpkeepReceipt } from './receipt.ts';
