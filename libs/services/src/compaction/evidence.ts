import { planned, type Evidence } from '../service/evidence.ts';

export const COMPACTION_EVIDENCE: Evidence = planned({
  noun: 'compaction',
  action: 'commit',
  rest: 'pending',
  notesOf: async ({ timeline }, instant) =>
    instant.files.requested?.includes('.compaction.')
      ? (await timeline.compactionPlan(instant)).extraMetadata
      : undefined,
});
