export * from './maintain-metadata.ts';
export type { MetadataReceipt, MetadataSummary, UpkeepPlan, UpkeepReceipt } from './receipt.ts';
