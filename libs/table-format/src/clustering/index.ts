export * from '../metadata-table/record-index.ts';
export * from '../timeline/affected-file-groups.ts';
export * from './placeholder.ts';
export * from './replace-kinds.ts';
export * from './replace-request.ts';
export * from './bucket-resize.ts';
