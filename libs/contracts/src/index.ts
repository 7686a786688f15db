export * from './jobs.ts';
export * from './paging.ts';
export * from './problem.ts';
export * from './receipts.ts';
export * from './tables.ts';
export * from './timeline.ts';
export * from './tokens.ts';
export * from './facts.ts';
