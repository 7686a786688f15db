import { LaketenderError, messageOf } from '@laketender/common/errors';
import type { WriterProfile } from '@laketender/contracts/writer-profile';
import { DEFAULT_MEMORY_BYTES } from '@laketender/engine/duckdb/memory';
import { startMeter, type Cost } from '@laketender/engine/run/cost';
import {
  openForService,
  recoverAbandonedLock,
  type ServiceSession,
} from '@laketender/table-format/session/service-session';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import { instantOf, type ServiceKind } from '@laketender/table-format/transaction/service-kind';
import { writerProfileOf } from '@laketender/table-format/writers/writer-signs';
import type { RunOptions } from './run-options.ts';
import type { TableHandle } from './table-handle.ts';
import type { WorkerPool } from './worker-pool.ts';

/** What a service works with once its session is open. */
export interface Execution {
  /** The table as it was when the service opened it. */
  table: HudiTable;
  session: ServiceSession;
  writerProfile: () => Promise<WriterProfile>;
  memoryBytes: number;
  signal: AbortSignal | undefined;
  onProgress: (message: string) => void;
  pool?: WorkerPool | undefined;
}

/** An execution that has claimed a pending plan. Its `table` is as it was just after the claim. */
export interface ClaimedPlan extends Execution {
  attempt: Attempt;
  instant: Instant;
  /** Adds the CPU time of another process to the receipt. */
  addCpu: (ms: number) => void;
}

export type Attempted<T> = T & Cost & { instant: string; rolledBackAttempt: boolean };

/** A receipt without the fields that `attemptPlan` adds. */
export type AttemptResult<Receipt> = Receipt extends unknown
  ? Omit<Receipt, keyof Attempted<unknown>>
  : never;

const recovered = new WeakSet<HudiTable>();

/**
 * Opens a session for a service, and refuses a table that a service could not leave correct. It cleans up
 * after dead processes only once those checks have passed, and never in a dry run.
 */
export async function executionOn(
  table: HudiTable,
  handle: TableHandle,
  options: RunOptions,
): Promise<Execution> {
  const { memoryBytes = DEFAULT_MEMORY_BYTES, signal, onProgress = () => {} } = options;
  const session = await openForService(table, { ...options, ...handle });
  await freeAbandonedLock(table, handle, options);
  const writerProfile = (): Promise<WriterProfile> => writerProfileOf(table, handle);
  return { table, session, writerProfile, memoryBytes, signal, onProgress, pool: options.pool };
}

/**
 * Frees a lock that a dead process left, once for each opening of a table. A run that can end before
 * `executionOn` calls this directly.
 */
export async function freeAbandonedLock(
  table: HudiTable,
  handle: TableHandle,
  options: RunOptions,
): Promise<void> {
  if (options.dryRun || recovered.has(table)) return;
  recovered.add(table);
  await recoverAbandonedLock(table, { ...options, ...handle });
}

/**
 * Begins an attempt at a pending plan, and aborts it unless `work` completes it. Returns null if another
 * process has completed or withdrawn the plan.
 */
export async function attemptPlan<T>(
  execution: Execution,
  kind: ServiceKind,
  instant: string,
  work: (claimed: ClaimedPlan) => Promise<T>,
): Promise<Attempted<T> | null> {
  const beginning = await execution.session.begin(kind, instant);
  return beginning.kind === 'started' ? runAttempt(execution, kind, beginning, work) : null;
}

/** Runs `work` in an attempt that has begun, and undoes the attempt unless `work` completes it. */
export async function runAttempt<T>(
  execution: Execution,
  kind: ServiceKind,
  { attempt, rolledBack = false }: { attempt: Attempt; rolledBack?: boolean },
  work: (claimed: ClaimedPlan) => Promise<T>,
  undo = (): Promise<void> => abortAndWithdraw(attempt, kind, execution),
): Promise<Attempted<T>> {
  const instant = attempt.instantTime;
  const cost = startMeter();
  let othersCpuMs = 0;
  const addCpu = (ms: number): void => void (othersCpuMs += ms);
  try {
    const table = attempt.table ?? (await reloadTable(execution.table));
    const pending = instantOf(table, kind, instant);
    if (!pending) throw new LaketenderError(`${table.storage.location}: the plan ${instant} has vanished.`);
    const result = await work({ ...execution, table, attempt, instant: pending, addCpu });
    const { wallMs, cpuMs } = cost();
    return { instant, rolledBackAttempt: rolledBack, ...result, wallMs, cpuMs: cpuMs + othersCpuMs };
  } catch (error) {
    // If the undo fails too, the first failure is the one to report. The next run rolls the attempt back.
    await undo().catch((cause: unknown) =>
      execution.onProgress(`The attempt at ${instant} is left for the next run: ${messageOf(cause)}`),
    );
    throw error;
  }
}

async function abortAndWithdraw(attempt: Attempt, kind: ServiceKind, { session }: Execution): Promise<void> {
  await attempt.abort();
  await session.withdraw(kind, attempt.instantTime);
}

/** Withdraws a plan that an earlier Laketender run made, unless some process has started it. */
export function withdrawEarlierPlan({ session }: Execution, kind: ServiceKind, time: string): Promise<void> {
  return session.exclusively('the planning', async ({ table, storage }) => {
    const instant = instantOf(table, kind, time);
    if (instant?.state === 'requested') await storage.delete(table.timeline.pathOf(instant));
  });
}
