import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Execution } from './execution.ts';
import type { Engine } from './run-options.ts';
import type { TableHandle } from './table-handle.ts';

/**
 * An engine, opened on one table for one run. This is what every service needs of an engine. What one service
 * needs besides is in that service's `steps.ts`.
 */
export interface Executor {
  readonly engine: Engine;
  readonly handle: TableHandle;
  /** The table as it was when the executor opened it. */
  readonly table: HudiTable;
  /** Opens the session at the first call, and refuses a table that no service could leave correct. */
  execution(): Promise<Execution>;
  /** Starts the engine, unless it is running. A driver calls it only when there is work, and before it plans. */
  start(): Promise<unknown>;
  /** Starts the engine for work that is done under the lock, so that the writers do not wait for the start. */
  startForLockedWork(): Promise<void>;
  stop(): Promise<void>;
}
