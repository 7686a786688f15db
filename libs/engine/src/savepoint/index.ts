export * from './create-savepoint.ts';
export * from './delete-savepoint.ts';
export * from './list-savepoints.ts';
export type * from './receipt.ts';
