export * from './open.ts';
export type * from './stream.ts';
export { SourceError } from './source-error.ts';
