import type { SparkService } from '@laketender/contracts/services/declarations';
import type { Executor } from './service/executor.ts';
import type { Outcome } from './service/outcome.ts';
import type { Engine, RunOptions } from './service/run-options.ts';
import type { TableHandle } from './service/table-handle.ts';
import type { SparkJob } from './spark/job.ts';

/** The executor of each engine. */
export interface Executors {
  native: Executor;
  spark: SparkJob;
}

/**
 * A service that either engine can run. The driver holds what is common to the engines, and calls `Steps` for
 * what differs. run-driver.ts calls its members in the order in which they stand here.
 */
export interface ServiceDriver<Options extends RunOptions, Result extends Outcome, Steps, Checked = void> {
  service: SparkService;
  /** Makes the checks that hold for every engine. A refusal from here never sends the run to Spark. */
  check(handle: TableHandle, options: Options): Promise<Checked>;
  /** Returns the outcome of a run that needs no engine at all. */
  outcomeWithoutEngine?(checked: Checked, handle: TableHandle, options: Options): Promise<Result | undefined>;
  /** Whether `auto` must stay with the native engine, however large the work is. */
  needsNative?(handle: TableHandle): Promise<boolean>;
  steps: {
    [E in Engine]: (executor: Executors[E], options: Options, checked: Checked) => Steps | Promise<Steps>;
  };
  /** Stages the work, and unless this is a dry run, plans and runs it. */
  run(executor: Executor, steps: Steps, options: Options, checked: Checked): Promise<Result>;
}
