import { RefusedError } from '@laketender/common/errors';
import { DEFAULT_MEMORY_BYTES, shareMemory } from '@laketender/engine/duckdb/memory';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import type { CompactionSettings, RunOptions } from '@laketender/engine/run/options';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import { openTable, reloadTable } from '@laketender/table-format/table/hudi-table';
import { onEngine, type SparkReceipt } from '../executor/on-engine.ts';
import { executionOn, tidy, type Execution } from '../service/execution.ts';
import type { Outcome, ServicePlan } from '../service/outcome.ts';
import { executePlan } from './execute-plan.ts';
import { planBacklog } from './plan.ts';
import type { CompactionReceipt } from './receipt.ts';
import { stageWork } from './stage-work.ts';

export type CompactionOptions = RunOptions & CompactionSettings;

export interface CompactionSummary extends ServicePlan {
  fileGroups: number;
}

export type CompactionOutcome = Outcome<CompactionSummary | ServicePlan, CompactionReceipt | SparkReceipt>;
type NativeOutcome = Outcome<CompactionSummary, CompactionReceipt>;

/** Runs a table's pending compaction plans, then plans and runs the remaining backlog. */
export function compactTable(location: string, options: CompactionOptions): Promise<CompactionOutcome> {
  return onEngine(location, { service: 'compaction', options }, (changes) =>
    compactNatively(location, { ...options, ...changes }),
  );
}

async function compactNatively(location: string, options: CompactionOptions): Promise<NativeOutcome> {
  const { memoryBytes = DEFAULT_MEMORY_BYTES } = options;
  shareMemory(memoryBytes, 1);
  const table = await openTable(location, options);
  // Free any lock that a dead run left. A write blocked on it would make `stageWork` refuse every time.
  await tidy(table, options);
  const work = await stageWork(table, { ...options, memoryBytes });
  if (table.config.type !== 'MERGE_ON_READ') return outcomeOf([], 'A copy-on-write table has no logs.');
  const execution = await executionOn(table, options);
  if (options.dryRun) {
    const plans = work.pending.map(({ instant, slices }) => summaryOf(instant, slices));
    if (work.backlog.length > 0) plans.push(summaryOf(null, work.backlog));
    return { ...outcomeOf([], work.deferred), status: 'dry-run', plans };
  }

  const receipts = await executePending(execution);
  if (options.pendingOnly || work.deferred) return outcomeOf(receipts, work.deferred);
  try {
    // Planning takes the writers' lock, so it is skipped if there is nothing to compact.
    if (work.backlog.length + receipts.length > 0) await planBacklog(execution, options);
  } catch (error) {
    // A write began meanwhile. Once a compaction has committed, the refusal is reported instead of thrown.
    if (error instanceof RefusedError && receipts.length > 0) return outcomeOf(receipts, error.message);
    throw error;
  }
  // This also waits for a plan that another command made in the meantime.
  return outcomeOf([...receipts, ...(await executePending(execution))], undefined);
}

async function executePending(execution: Execution): Promise<CompactionReceipt[]> {
  const receipts: CompactionReceipt[] = [];
  for (const { time } of (await reloadTable(execution.table)).timeline.pendingCompactions) {
    const receipt = await executePlan(time, execution);
    if (receipt) receipts.push(receipt);
  }
  return receipts;
}

function summaryOf(instant: string | null, slices: FileSlice[]): CompactionSummary {
  return { instant, fileGroups: slices.length, ...totalOf(slices.map(totalsOfSlice)) };
}

function outcomeOf(receipts: CompactionReceipt[], reason: string | undefined): NativeOutcome {
  return {
    status: receipts.length > 0 ? 'done' : 'nothing-to-do',
    plans: receipts.map(({ instant, fileGroups, before }) => ({
      instant,
      fileGroups: fileGroups.length,
      ...before,
    })),
    receipts,
    ...(reason !== undefined && { reason }),
  };
}
