export * from './archive-table.ts';
export type { ArchivalReceipt, ArchivalSummary } from './archive-timeline.ts';
