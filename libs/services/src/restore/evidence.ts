import { completed, newlyCompleted, timesOf, type Evidence } from '../service/evidence.ts';

export const RESTORE_EVIDENCE: Evidence = {
  baseline: (table) => ({ done: timesOf(completed(table, 'restore')), pending: [] }),
  since: (table, baseline) => ({
    done: newlyCompleted(table, 'restore', baseline).map(({ time }) => `the restore ${time}`),
    rest: 'none',
  }),
};
