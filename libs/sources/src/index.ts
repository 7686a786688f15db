export * from './open.ts';
export type { Target } from './database/target.ts';
export type * from './stream.ts';
export { SourceError } from './source-error.ts';
export { disorderOf } from './database/target.ts';
