import { LaketenderError, UnsupportedError } from '@laketender/common/errors';
import { fileNameOf } from '@laketender/storage/storage';
import { readCommittedBlocks } from '@laketender/table-format/file-group/committed-blocks';
import { parseBaseFileName } from '@laketender/table-format/file-group/file-name';
import { fileGroupKey, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { affectedByCommit } from '@laketender/table-format/instants/affected-file-groups';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import type { ConcurrentWritePolicy } from '@laketender/table-format/transaction/writes-in-flight';
import type { Execution } from '../../service/execution.ts';
import { plainShapeOf } from '../../spark/verification/plain-shape.ts';
import type { CompactionAdmission } from '../steps.ts';
import type { RewrittenGroup } from './dropped-rows.ts';
import { guardingReturningKeys, writersMissingKeys } from './guard.ts';

// Unlike the native engine, Hudi's compactor cannot keep a returning key findable (see
// guard.ts). So it is given no file group in which such a key is likely, and its
// work is not committed if a key has returned.

const SAFE_INDEXES =
  "The writers' index looks only in base files. A bucket or record index, declared as the table's writer.index, " +
  'makes this safe, and so does the native engine.';

/**
 * Chooses the slices that Hudi may compact. If the writer never pauses and its index looks only in base
 * files, slices whose logs hold deletes are left out.
 */
export async function slicesFitForHudi(
  execution: Execution,
  slices: FileSlice[],
): Promise<Pick<CompactionAdmission, 'isFit' | 'notes'>> {
  const writers = await writersMissingKeys(execution);
  if (!writers || writers.leavesGaps) return { isFit: () => true, notes: [] };
  const withoutDeletes = new Set<string>();
  const logged = slices.filter(({ logFiles }) => logFiles.length > 0);
  for (const slice of logged)
    if (!(await hasDeletes(execution.table, slice))) withoutDeletes.add(keyOf(slice));
  const unfit = logged.length - withoutDeletes.size;
  const note =
    `${unfit} of ${logged.length} file groups with logs were left out, since their logs hold deletes, and Hudi's ` +
    `compactor could double a deleted key that the stream writes again. ${SAFE_INDEXES}`;
  return { isFit: (slice) => withoutDeletes.has(keyOf(slice)), notes: unfit > 0 ? [note] : [] };
}

/**
 * Calls `commit` with a guard that makes it fail if a key that Hudi's new files lack has been written again.
 */
export async function unlessKeysReturned(
  execution: Execution,
  { time, inputs, stats }: { time: string; inputs: FileSlice[]; stats: WriteStat[] },
  commit: (concurrentWrites?: ConcurrentWritePolicy) => Promise<void>,
): Promise<void> {
  const { table } = execution;
  if (!(await writersMissingKeys(execution))) return commit();
  const folded = new Map(inputs.map((slice) => [keyOf(slice), slice]));
  const groups: RewrittenGroup[] = [];
  for (const { partitionPath, path, fileSizeInBytes, numDeletes } of stats) {
    const file = parseBaseFileName(fileNameOf(path ?? ''));
    const slice = file && folded.get(fileGroupKey(partitionPath ?? '', file.fileId));
    if (slice?.baseFile && (numDeletes || (await hasDeletes(table, slice))))
      groups.push({ folded: slice, newBaseFile: { fileName: file!.name, size: fileSizeInBytes ?? 0 } });
  }
  if (groups.length === 0) return commit();
  const fail = (what: string): never => {
    throw new LaketenderError(
      `${table.storage.location}: the compaction ${time} was not committed, since ${what}, and Hudi's compactor ` +
        `would let the next write double it. ${SAFE_INDEXES} Or stop the writers, and compact with --lock none.`,
    );
  };
  const shape = await plainShapeOf(table, inputs).catch((error: unknown) => {
    if (error instanceof UnsupportedError) return null;
    throw error;
  });
  if (shape) {
    const onReturns = (): never => fail('a key that it drops has been written again');
    return guardingReturningKeys(execution, { shape, time, groups, onReturns }, commit);
  }
  // Laketender cannot read this table's keys, so any later write to these groups fails the compaction.
  return commit({
    async accountFor(now, writes) {
      const later = now.timeline.completedWrites.filter(
        (write) => (write.completionTime ?? write.time) > time,
      );
      const commits = await Promise.all(later.map((write) => now.timeline.commitMetadata(write)));
      const reaches = [...commits, ...writes.map(({ profile }) => profile)].map(affectedByCommit);
      if (
        reaches.some((affected) =>
          groups.some(({ folded }) => affected.touchesGroup(folded.partition, folded.fileId)),
        )
      )
        fail('a key that it drops may have been written again');
      return true;
    },
  });
}

async function hasDeletes({ storage, timeline }: HudiTable, slice: FileSlice): Promise<boolean> {
  const { blocks } = await readCommittedBlocks(storage, slice, (time) => timeline.isCommitted(time));
  return blocks.some(({ type }) => type === 'delete');
}

function keyOf({ partition, fileId }: FileSlice): string {
  return fileGroupKey(partition, fileId);
}
