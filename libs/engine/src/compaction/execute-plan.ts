import * as format from '@laketender/table-format';
import type { Attempt, HudiTable, ServiceSession, WriteStat } from '@laketender/table-format';
import { checksumOf } from '../base-file/checksum.ts';
import { onWorkbenches } from '../duckdb/workshop.ts';
import { shapeOf } from '../merge/table-shape.ts';
import { compactSlice, type CompactedSlice } from './compact-slice.ts';
import { slicesOfPlan } from './plan.ts';
import { footprintOf, totalOf, type Receipt } from './receipt.ts';

export interface Execution {
  table: HudiTable;
  session: ServiceSession;
  memoryBytes: number;
  signal: AbortSignal | undefined;
  onProgress: (message: string) => void;
}

/** Runs a pending plan to its commit. Null if someone else has completed or withdrawn it. */
export async function executePlan(instant: string, execution: Execution): Promise<Receipt | null> {
  const beginning = await execution.session.begin(instant);
  if (beginning.kind !== 'started') return null;
  const { attempt, rolledBack } = beginning;
  const [startedAt, cpuAtStart] = [performance.now(), process.cpuUsage()];
  try {
    const { plannedBy, compacted } = await compactAndCommit(attempt, execution);
    const fileGroups = compacted.map(({ receipt }) => receipt);
    const cpu = process.cpuUsage(cpuAtStart);
    return {
      service: 'compaction',
      engine: 'native',
      instant,
      plannedBy,
      rolledBackAttempt: rolledBack,
      verified: true,
      rows: fileGroups.reduce((sum, { rows }) => sum + rows, 0),
      checksum: checksumOf(fileGroups.reduce((sum, { checksum }) => sum + BigInt(`0x${checksum}`), 0n)),
      before: totalOf(fileGroups.map(({ before }) => before)),
      after: totalOf(fileGroups.map(({ after }) => after)),
      wallMs: Math.round(performance.now() - startedAt),
      cpuMs: Math.round((cpu.user + cpu.system) / 1000),
      fileGroups,
    };
  } catch (error) {
    await takeBack(attempt, execution);
    throw error;
  }
}

async function compactAndCommit(
  attempt: Attempt,
  execution: Execution,
): Promise<{ plannedBy: Receipt['plannedBy']; compacted: CompactedSlice[] }> {
  const { instantTime } = attempt;
  const table = await format.reloadTable(execution.table);
  const instant = table.timeline.writeAt(instantTime);
  if (!instant)
    throw new format.LaketenderError(`${table.storage.location}: the plan ${instantTime} has vanished.`);
  const { plannedBy, slices } = await slicesOfPlan(table, instant);
  const shape = await shapeOf(table, slices);
  if (!shape)
    throw new format.RefusedError(`${table.storage.location} has a compaction plan, but no schema.`);

  execution.onProgress(
    `Compacting ${slices.length} file ${slices.length === 1 ? 'group' : 'groups'} as ${instantTime}`,
  );
  // With the largest first, no workbench is left with a long one at the end.
  const largestFirst = slices.toSorted((a, b) => footprintOf(b).bytes - footprintOf(a).bytes);
  let done = 0;
  const compacted = await onWorkbenches(largestFirst, execution, async (bench, slice) => {
    const result = await compactSlice(bench, shape, slice, attempt);
    execution.onProgress(
      `Verified ${++done} of ${slices.length}: ${result.stat.path}, ${result.receipt.rows} rows`,
    );
    return result;
  });

  const stats = new Map<string, WriteStat[]>(slices.map(({ partition }) => [partition, []]));
  for (const { file, stat } of compacted) stats.get(file.partition)?.push(stat);
  await attempt.commit({
    files: compacted.map(({ file }) => file),
    metadata: {
      partitionToWriteStats: Object.fromEntries(stats),
      compacted: true,
      operationType: 'COMPACT',
      extraMetadata: shape.recorded,
    },
  });
  return { plannedBy, compacted };
}

/** If this fails too, the first failure is the one to report: the next run rolls the attempt back. */
async function takeBack(attempt: Attempt, { session, onProgress }: Execution): Promise<void> {
  try {
    await attempt.abort();
    await session.withdraw(attempt.instantTime);
  } catch (error) {
    onProgress(
      `The attempt at ${attempt.instantTime} is left for the next run to roll back: ${format.messageOf(error)}`,
    );
  }
}
