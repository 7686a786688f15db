export * from './choose-instants.ts';
export { deltaCommitsSinceCompaction } from './limits.ts';
export * from './move-to-archive.ts';
export * from './open-archive.ts';
export * from './read-archived.ts';
