export * from './bookmark.ts';
export * from './point.ts';
export * from './range.ts';
export * from './table-history.ts';
export * from './user-times.ts';
