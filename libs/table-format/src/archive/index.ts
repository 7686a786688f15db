export type { ArchivedInstant } from './archive.ts';
export * from './choose-instants.ts';
export { deltaCommitsSinceCompaction, lastCompactionOf, type ArchivalLimit } from './limits.ts';
export * from './move-to-archive.ts';
export * from './open-archive.ts';
export * from './read-archived.ts';
