import { archiveTimeline } from '../archiver/archive-timeline.ts';
import { upkeepAround, upkeepStepsOn } from '../metadata-upkeep/upkeep.ts';
import type { Executor } from '../service/executor.ts';
import type { ArchivalOptions, ArchivalSteps } from './steps.ts';

/**
 * Only instants that the metadata table has compacted can be archived, so the native engine also services the
 * metadata table, unless that is the writers' job.
 */
export function nativeArchival(executor: Executor, options: ArchivalOptions): ArchivalSteps {
  return {
    async archive(retention) {
      const steps = await upkeepStepsOn(executor, options);
      await upkeepAround(steps, { retention }, () => archiveTimeline(steps, 'archival', retention));
      return steps.outcome;
    },
  };
}
