import { DELETE_PARTITION, readReplaceRequest } from '@laketender/table-format/instants/replace-request';
import { PLANNER_KEY } from '@laketender/table-format/transaction/service-kind';
import { planned, type Evidence } from '../service/evidence.ts';

export const EXPIRY_EVIDENCE: Evidence = planned({
  noun: 'expiry',
  action: 'replacecommit',
  rest: 'none',
  async notesOf(table, instant) {
    const request = await readReplaceRequest(table, instant);
    const isOurs = request?.operationType === DELETE_PARTITION && PLANNER_KEY in request.extraMetadata;
    return isOurs ? request.extraMetadata : undefined;
  },
});
