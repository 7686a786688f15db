import { DEFAULT_POOL, poolNameSchema } from '@laketender/contracts/tables';
import type { Store } from '@laketender/store/store';
import { startWorker } from '@laketender/worker/worker';
import { readEnvironment, readServers, type Environment } from './environment.ts';
import type { WorkFlags } from './flags.ts';
import { installation } from './installation.ts';
import { runUntilStopped, type Lifetime } from './lifetime.ts';
import { log, logAsJson } from './log.ts';
import { openStore } from './open-store.ts';
import { SettingError } from './setting-error.ts';
import { readVariables, type Variables } from './variables.ts';

/** Added to the stop deadline, so that it falls after the worker has killed an ingestion that does not end. */
export const INGESTION_STOP_MS = 10_000;

type Flags = WorkFlags & { pool: string };

export function runWorker(flags: Flags): Promise<void> {
  return logAsJson('worker', () => takeJobs(flags));
}

async function takeJobs(flags: Flags): Promise<void> {
  const [issue] = poolNameSchema.safeParse(flags.pool).error?.issues ?? [];
  if (issue) throw new SettingError(`--pool ${issue.message}.`);
  const servers = readServers();
  const environment = readEnvironment();
  const variables = readVariables('worker');
  const drainMs = variables.LAKETENDER_DRAIN_SECONDS * 1000;
  await runUntilStopped(
    async (lifetime) => {
      const store = await openStore(servers, environment, lifetime);
      await openWorker(store, environment, variables, flags, lifetime, drainMs);
      log.info(`Taking jobs of pool ${flags.pool}, ${flags.concurrency} at a time.`);
    },
    Math.max(drainMs, INGESTION_STOP_MS),
  );
}

export async function openWorker(
  store: Store,
  { roots, watches, observeEveryMs }: Environment,
  variables: Variables<'worker'>,
  { pool, concurrency, memory, engine, timeLimit, querySlots, queryTimeLimit, ...slots }: Flags,
  lifetime: Lifetime,
  drainMs = 0,
): Promise<void> {
  const worker = await startWorker({
    store,
    roots,
    watches,
    observeEveryMs,
    pool,
    concurrency,
    memoryBytes: memory,
    engine,
    shareAboveBytes: variables.LAKETENDER_SHARE_ABOVE,
    timeLimitSeconds: timeLimit,
    leaseMs: variables.LAKETENDER_LEASE_SECONDS * 1000,
    fullCheckEveryMs: variables.LAKETENDER_CHECKUP_MINUTES * 60_000,
    program: installation.taskProgram,
    querySlots: querySlots ?? (pool === DEFAULT_POOL ? 2 : 0),
    querySeconds: queryTimeLimit,

    ingestionSlots: slots.ingestionSlots,
    refreshSlots: slots.refreshSlots,

    log,
  });
  // Only SIGTERM lets running jobs finish. Someone who presses Ctrl-C is waiting for the exit.
  lifetime.defer(() => worker.stop(lifetime.signal === 'SIGTERM' ? drainMs : 0));
}
