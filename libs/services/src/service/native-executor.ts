import { declarationOf, type Service } from '@laketender/contracts/services/declarations';
import { warmUpDuckDb } from '@laketender/engine/duckdb/instances';
import { executionOn, type Execution } from './execution.ts';
import type { Executor } from './executor.ts';
import type { RunOptions } from './run-options.ts';
import { openTableOf, type TableHandle } from './table-handle.ts';

const READ_NO_ROWS: Service[] = ['cleaning', 'archival', 'metadata'];

/** Laketender's own engine. It runs in this process, so there is nothing to start or stop. */
export async function openNativeExecutor(
  handle: TableHandle,
  service: Service,
  options: RunOptions,
): Promise<Executor> {
  if (declarationOf(service).rewrites && !options.dryRun) warmUpDuckDb();
  const table = await openTableOf(handle, {
    isRestoring: service === 'restore',
    readsNoRows: READ_NO_ROWS.includes(service),
  });
  let execution: Promise<Execution> | undefined;
  return {
    engine: 'native',
    handle,
    table,
    execution: () => (execution ??= executionOn(table, handle, options)),
    start: () => Promise.resolve(),
    startForLockedWork: () => Promise.resolve(),
    stop: () => Promise.resolve(),
  };
}
