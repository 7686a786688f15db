import type { Baseline } from '@laketender/contracts/job-work';
import { readSavepoint } from '@laketender/table-format/instants/savepoint-metadata';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { completed, newlyCompleted, timesOf, type Evidence } from '../service/evidence.ts';

export const SAVEPOINT_EVIDENCE: Evidence = {
  baseline: savepointBaseline,
  async since(table, baseline, { requestedBy }) {
    const made = await Promise.all(
      newlyCompleted(table, 'savepoint', baseline).map((each) => readSavepoint(table, each)),
    );
    return {
      done: made
        .filter(({ createdBy }) => createdBy === requestedBy)
        .map(({ time }) => `the savepoint ${time}`),
      rest: 'none',
    };
  },
};

export const SAVEPOINT_DELETION_EVIDENCE: Evidence = {
  baseline: savepointBaseline,
  since: ({ timeline }, { done }, { request }) => ({
    done: done
      .filter(
        (time) => 'instant' in request && time === request.instant && !timeline.instantAt(time, 'savepoint'),
      )
      .map((time) => `the deletion of the savepoint ${time}`),
    rest: 'none',
  }),
};

function savepointBaseline(table: HudiTable): Baseline {
  return { done: timesOf(completed(table, 'savepoint')), pending: [] };
}
