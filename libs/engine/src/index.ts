export * from './compaction/compact-table.ts';
export type { FileGroupReceipt, Footprint, Receipt } from './compaction/receipt.ts';
export { refuseCustomMerge } from './merge/table-shape.ts';
export * from './read/read-table.ts';
