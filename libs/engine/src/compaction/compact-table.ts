import * as format from '@laketender/table-format';
import type { FileSlice, ServiceOptions } from '@laketender/table-format';
import { DEFAULT_MEMORY_BYTES, shareMemory } from '../duckdb/memory.ts';
import { executePlan, type Execution } from './execute-plan.ts';
import { backlogOf, checkGapBetweenWrites, planFor } from './plan.ts';
import { footprintOf, totalOf, type Footprint, type Receipt } from './receipt.ts';
import { stageWork } from './stage-work.ts';

export interface CompactionOptions extends ServiceOptions {
  /** The writers' zone, for a `LOCAL` timeline. */
  timezone?: string | undefined;
  /** The writers' `hoodie.index.type`. */
  index?: string | undefined;
  dryRun?: boolean | undefined;
  /** Run the plans that are pending, and make none. */
  pendingOnly?: boolean | undefined;
  /** For the whole process. */
  memoryBytes?: number | undefined;
}

export interface PlanSummary extends Footprint {
  /** Null for a plan that is yet to be made. */
  instant: string | null;
  fileGroups: number;
}

export interface CompactionOutcome {
  status: 'compacted' | 'dry-run' | 'nothing-to-do';
  /** What was run; in a dry run, what would be. */
  plans: PlanSummary[];
  receipts: Receipt[];
  /** Why the remaining backlog was not planned, if it was not. */
  deferred?: string;
}

/** Runs a table's pending compaction plans, then plans and runs the remaining backlog. */
export async function compactTable(location: string, options: CompactionOptions): Promise<CompactionOutcome> {
  const { memoryBytes = DEFAULT_MEMORY_BYTES, signal, onProgress = () => {} } = options;
  shareMemory(memoryBytes, 1);
  const table = await format.openTable(location, options);
  const work = await stageWork(table, { ...options, memoryBytes });
  if (table.config.type !== 'MERGE_ON_READ') return outcomeOf([], undefined);
  const session = await format.openForService(table, options);
  if (options.dryRun) {
    const plans = work.pending.map(({ instant, slices }) => summaryOf(instant, slices));
    if (work.backlog.length > 0) plans.push(summaryOf(null, work.backlog));
    return { ...outcomeOf([], work.deferred), status: 'dry-run', plans };
  }

  const execution = { table, session, memoryBytes, signal, onProgress };
  const receipts = await executePending(execution);
  if (options.pendingOnly || work.deferred) return outcomeOf(receipts, work.deferred);
  try {
    await planBacklog(execution);
  } catch (error) {
    // A write began meanwhile. Once we have committed something, that is no refusal.
    if (error instanceof format.RefusedError && receipts.length > 0)
      return outcomeOf(receipts, error.message);
    throw error;
  }
  // This also waits for a plan that another command made in the meantime.
  return outcomeOf([...receipts, ...(await executePending(execution))], undefined);
}

async function executePending(execution: Execution): Promise<Receipt[]> {
  const receipts: Receipt[] = [];
  for (const { time } of (await format.reloadTable(execution.table)).timeline.pendingCompactions) {
    const receipt = await executePlan(time, execution);
    if (receipt) receipts.push(receipt);
  }
  return receipts;
}

async function planBacklog({ table, session }: Execution): Promise<void> {
  // Listing a large table takes long, so it is done under the lock only if the timeline has moved.
  const before = await format.reloadTable(table);
  const listed = await format.listFileGroups(before);
  await session.schedule(async (fresh) => {
    const isUnchanged = JSON.stringify(fresh.timeline.instants) === JSON.stringify(before.timeline.instants);
    const backlog = await backlogOf(fresh, isUnchanged ? listed : await format.listFileGroups(fresh), false);
    if (backlog.length === 0) return null;
    await checkGapBetweenWrites(fresh);
    return planFor(backlog);
  });
}

function summaryOf(instant: string | null, slices: FileSlice[]): PlanSummary {
  return { instant, fileGroups: slices.length, ...totalOf(slices.map(footprintOf)) };
}

function outcomeOf(receipts: Receipt[], deferred: string | undefined): CompactionOutcome {
  return {
    status: receipts.length > 0 ? 'compacted' : 'nothing-to-do',
    plans: receipts.map(({ instant, fileGroups, before }) => ({
      instant,
      fileGroups: fileGroups.length,
      ...before,
    })),
    receipts,
    ...(deferred !== undefined && { deferred }),
  };
}
