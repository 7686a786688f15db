import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { availableParallelism, freemem, hostname, loadavg } from 'node:os';
import { MINUTE } from '@laketender/common/durations';
import { repeat } from '@laketender/common/repeat';
import { Observer } from '@laketender/observer/observer';
import { isolateMounts } from '@laketender/storage/local/file-calls';
import { makeScratchFolder } from '@laketender/storage/local/scratch';
import type { WorkerOptions } from './options.ts';
import { ProcessPool } from './process/process-pool.ts';
import type { WorkerContext } from './tasks/context.ts';
import { fullCheckTasks } from './tasks/full-check-tasks.ts';
import { ingestionTasks } from './tasks/ingestion-tasks.ts';
import { jobTasks } from './tasks/job-tasks.ts';
import { queryTasks } from './tasks/query-tasks.ts';
import { refreshTasks } from './tasks/refresh-tasks.ts';
import { StorageWatch } from './tasks/storage-watch.ts';

const REPORT_EVERY_MS = 2000;
const HANDLERS = [jobTasks, queryTasks, ingestionTasks, refreshTasks, fullCheckTasks];

export interface RunningWorker {
  /** Takes no more tasks. Jobs that still run after `drainMs` are interrupted, and go back in the queue. */
  stop(drainMs: number): Promise<void>;
}

export async function startWorker(options: WorkerOptions): Promise<RunningWorker> {
  const { store, roots, log } = options;
  isolateMounts();
  const id = randomUUID();
  await report(id, options, { running: 0, isStopping: false });

  const scratchFolder = await makeScratchFolder();
  const processes = openPools(options, scratchFolder);
  const context = {
    ...options,
    id,
    name: `${hostname()}:${process.pid}`,
    processes,
    storage: new StorageWatch(roots, log),
  };
  const runner = store.runnerOf([
    ...HANDLERS.map((handlerOf) => handlerOf(context)),
    new Observer(options, id).handler,
  ]);
  await runner.start();

  let isStopping = false;
  const reportState = async (): Promise<void> =>
    runner.setDraining(await report(id, options, { running: runner.running('job'), isStopping }));
  const reporting = repeat(
    REPORT_EVERY_MS,
    reportState,
    (error) => log.warn(`Cannot report to the database: ${error.message}`),
    {
      pauseFirst: true,
    },
  );

  return {
    stop: async (drainMs) => {
      isStopping = true;
      if (runner.running('job') > 0 && drainMs > 0)
        log.info(`Draining: running jobs get ${drainMs / 1000} s to finish.`);
      await Promise.all([runner.stop(drainMs), ...Object.values(processes).map((pool) => pool.close())]);
      await reporting.stop();
      await rm(scratchFolder, { recursive: true, force: true });
      await store.removeWorkers({ id });
    },
  };
}

function openPools({ program, log }: WorkerOptions, scratchFolder: string): WorkerContext['processes'] {
  const common = { program, idleMs: MINUTE, log: (line: string) => log.warn(line) };
  return {
    job: new ProcessPool({ ...common, kind: 'job', keepsOneReady: true }),
    query: new ProcessPool({ ...common, kind: 'query', idleMs: 10 * MINUTE, scratchFolder }),
    ingestion: new ProcessPool({ ...common, kind: 'ingestion' }),
    'full-check': new ProcessPool({ ...common, kind: 'full-check' }),
  };
}

/** Updates the row through which the API sees this worker. Returns whether the worker should drain. */
function report(
  id: string,
  options: WorkerOptions,
  { running, isStopping }: { running: number; isStopping: boolean },
): Promise<boolean> {
  const {
    store,
    pool,
    concurrency,
    memoryBytes = null,
    engine,
    timeLimitSeconds,
    querySlots,
    leaseMs,
  } = options;
  const settings = { id, pool, concurrency, memoryBytes, engine, timeLimitSeconds, querySlots };
  const machine = {
    host: hostname(),
    pid: process.pid,
    load: (loadavg()[0] ?? 0) / availableParallelism(),
    freeMemoryBytes: freemem(),
  };
  return store.workers.report({ ...settings, ...machine, running, draining: isStopping }, leaseMs);
}
