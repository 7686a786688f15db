import { mapConcurrent } from '@laketender/common/concurrency';
import { pause } from '@laketender/common/pause';
import type { BatchRun, FinishedBatch } from '@laketender/contracts/batch-work';
import type { Sharing } from '@laketender/contracts/receipts';
import { shareMemory } from '@laketender/engine/duckdb/memory';
import { rewritePlanOf, type RewriteSite } from '@laketender/engine/rewrite/site';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import { batchesOf } from './batches.ts';
import type { ClaimedPlan } from './execution.ts';
import { pack, readBatchResult, runUnitsAs, type SharedPlan } from './run-batch.ts';
import type { ResultOf, RewriteService, UnitOf } from './unit-kinds.ts';
import type { WorkerPool } from './worker-pool.ts';

const READ_CONCURRENCY = 8;
const MIN_POLL_MS = 25;
const MAX_POLL_MS = 1000;
/** The pause between two polls, as a share of the time that the plan has run. */
const POLL_SHARE = 0.005;

export interface UnitsToShare<S extends RewriteService> {
  service: S;
  units: UnitOf<S>[];
  /** This process's own. */
  site: RewriteSite;
  /** How many batches the pool can run at once. */
  slots: number;
  onVerified: (step: string) => void;
}

/**
 * Offers a plan's units to the pool in batches, and works on them too, so that the plan ends even if no other slot is
 * ever free. When it returns, the table holds no file of the attempt but those of the results, and none can be added.
 */
export async function shareUnits<S extends RewriteService>(
  claimed: ClaimedPlan,
  pool: WorkerPool,
  work: UnitsToShare<S>,
): Promise<{ results: ResultOf<S>[]; sharing: Sharing }> {
  const { attempt, memoryBytes, onProgress } = claimed;
  const { service, units, site, slots } = work;
  const batches = batchesOf(units, slots, shareMemory(memoryBytes, units.length).sessions);
  const ticket = await attempt.share();
  const plan = { ...rewritePlanOf(site.shape, ticket), service, ticket };
  const done: Done<S>[] = [];
  try {
    await pool.offer({ instant: attempt.instantTime, plan: pack(plan), batches: batches.map(offerOf) });
    onProgress(`Sharing ${batches.length} batches with the pool's other workers`);
    for await (const batch of workThrough(claimed, pool, work, plan, batches)) done.push(batch);
  } finally {
    await pool.withdraw();
  }
  await attempt.stopSharing();
  const reruns = done.reduce((sum, { run }) => sum + run - 1, 0);
  if (reruns > 0) await attempt.deleteUnadopted();
  return {
    results: done.sort((a, b) => a.number - b.number).map(({ result }) => result),
    sharing: { batches: batches.length, workers: new Set(done.map(({ worker }) => worker)).size, reruns },
  };
}

type Done<S extends RewriteService> = FinishedBatch & { result: ResultOf<S> };

/** Yields each batch once it is done, here or elsewhere. Batches are numbered from 1. */
async function* workThrough<S extends RewriteService>(
  claimed: ClaimedPlan,
  pool: WorkerPool,
  { service, site, onVerified }: UnitsToShare<S>,
  plan: SharedPlan<S>,
  batches: UnitOf<S>[][],
): AsyncGenerator<Done<S>> {
  const { attempt, table, signal } = claimed;
  const startedAt = performance.now();
  const awaited = new Set(batches.map((_, position) => position + 1));
  let own: { batch: BatchRun; result: ResultOf<S> } | undefined;

  async function collect(batch: FinishedBatch): Promise<Done<S>> {
    awaited.delete(batch.number);
    if (batch.number === own?.batch.number && batch.run === own.batch.run)
      return { ...batch, result: own.result };
    const { result, published, steps, cpuMs } = await readBatchResult(table.storage, plan, batch);
    attempt.adopt(published);
    claimed.addCpu(cpuMs);
    for (const step of steps) onVerified(`${step}, on ${batch.worker}`);
    return { ...batch, result };
  }

  while (awaited.size > 0) {
    signal?.throwIfAborted();
    const { taken, finished } = await pool.next(attempt.instantTime, own?.batch ?? null, [...awaited]);
    yield* await mapConcurrent(READ_CONCURRENCY, finished, collect);
    own = undefined;
    if (taken) {
      const result = await runUnitsAs(taken, service, site, batches[taken.number - 1]!, onVerified);
      own = { batch: taken, result };
    } else if (awaited.size > 0) {
      const pollMs = (performance.now() - startedAt) * POLL_SHARE;
      await pause(Math.min(MAX_POLL_MS, Math.max(MIN_POLL_MS, pollMs)), signal);
    }
  }
}

function offerOf<S extends RewriteService>(
  units: UnitOf<S>[],
): { units: string; fileGroups: number; bytes: number } {
  const slices = units.flatMap((unit) => unit.slices);
  return { units: pack(units), fileGroups: slices.length, bytes: totalOf(slices.map(totalsOfSlice)).bytes };
}
