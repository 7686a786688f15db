import type { IngestionAnswer, IngestionReport } from '@laketender/contracts/ingestion-work';

export interface Link {
  /** Sends a report to the worker, and resolves once the worker has stored it. */
  report(report: IngestionReport): Promise<IngestionAnswer>;
  /** Stops reading from the source. The next run reads again what was not committed. */
  stopping: AbortSignal;
  /** Also aborts a commit in progress. */
  aborting: AbortSignal;
}
