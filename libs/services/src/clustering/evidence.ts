import { readReplaceRequest } from '@laketender/table-format/instants/replace-request';
import { planned, type Evidence } from '../service/evidence.ts';

export const CLUSTERING_EVIDENCE: Evidence = planned({
  noun: 'clustering',
  action: 'replacecommit',
  rest: 'pending',
  notesOf: async (table, instant) => (await readReplaceRequest(table, instant))?.clustering?.extraMetadata,
});
