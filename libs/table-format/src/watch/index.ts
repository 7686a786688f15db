export * from './attempts.ts';
export * from './instant-summary.ts';
export type { PartitionSummary, SliceSummary } from './partition-summary.ts';
export * from './table-watch.ts';
export * from './timeline-mark.ts';
export * from './instant-files.ts';
