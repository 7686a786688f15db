export * from './metadata-clean.ts';
export * from './metadata-compaction.ts';
export { ownTimeOf, whoIsAtOwnInstant } from './own-instant.ts';
