export { refuseCustomMerge } from './merge/table-shape.ts';
export * from './read/read-table.ts';
