export { decideCompaction, whyNoJobs } from './compaction.ts';
export { summarize } from './observation.ts';
