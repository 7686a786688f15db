export { QueryError } from './query-error.ts';
export * from './run-query.ts';
export type { Sandbox } from './sandbox.ts';
export type { Source } from './stage-source.ts';
