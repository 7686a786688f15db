import { readCleanPlan } from '@laketender/table-format/instants/clean-plan';
import { planned, type Evidence } from '../service/evidence.ts';

export const CLEANING_EVIDENCE: Evidence = planned({
  noun: 'clean',
  action: 'clean',
  rest: 'all',
  notesOf: async (table, instant) => (await readCleanPlan(table, instant)).extraMetadata,
});
