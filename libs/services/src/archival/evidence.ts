import { timesOf, type Evidence } from '../service/evidence.ts';

export const ARCHIVAL_EVIDENCE: Evidence = {
  baseline: ({ timeline }) => ({ done: timesOf(timeline.completedWrites.slice(0, 1)), pending: [] }),
  since: ({ timeline }, { done }) => ({
    done: done
      .filter((time) => !timeline.writeAt(time))
      .map((time) => `the archival of the instants from ${time} on`),
    rest: 'all',
  }),
};
