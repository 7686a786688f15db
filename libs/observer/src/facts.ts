import { RefusedError } from '@laketender/common/errors';
import {
  MAX_CROWDED_PARTITIONS,
  MAX_OLD_WRITES,
  MAX_SIZES,
  MAX_SUPERSEDED,
  scheduledServiceSchema,
  SMALL_FILE_BYTES,
  type Facts,
} from '@laketender/contracts/facts';
import { deltaCommitsSinceCompaction } from '@laketender/services/archiver/limits';
import { endOfPartitionDate } from '@laketender/services/expiry/partition-date';
import type { SliceSummary } from '@laketender/services/table-watch/partition-summary';
import type { TableView } from '@laketender/services/table-watch/table-watch';
import { fileGroupKey } from '@laketender/table-format/file-group/file-slice';
import type { InstantSummary } from '@laketender/table-format/instants/instant-summary';
import type { MetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { customMergeOf, payloadClassOf } from '@laketender/table-format/properties/custom-merge';
import { lateCommitsOf } from '@laketender/table-format/rollback/late-commits';
import { epochMsOf } from '@laketender/table-format/table/clock';
import { compareText, isWrite } from '@laketender/table-format/timeline/instant';
import { writerSignsOf } from '@laketender/table-format/writers/writer-signs';
import { pendingOf } from './pending.ts';
import { bytesOf, endOf, iso, least, oldestLogAtOf, slicesOf, sum } from './quantities.ts';

const RECENT_WRITES = 20;
const WRITES_FOR_INTERVAL = 6;
/** No profile counts a file slice of this size as small. */
const NEVER_SMALL_BYTES = 1024 ** 3;

export async function factsOf(view: TableView, pendingBefore?: Facts['pending']): Promise<Facts> {
  const { table, instants, partitions } = view;
  const claimed = new Set(instants.flatMap(({ claims }) => claims));
  const free = partitions.map(({ partition, slices, lastWriteMs }) => ({
    partition,
    lastWriteMs,
    bytes: sum(slices, bytesOf),
    slices:
      claimed.size === 0
        ? slices
        : slices.filter(({ fileId }) => !claimed.has(fileGroupKey(partition, fileId))),
  }));
  const writes = instants.filter(({ instant }) => instant.state === 'completed' && isWrite(instant));
  const [writerSigns, pending, metadata] = await Promise.all([
    writerSignsOf(table, instants, slicesOf(partitions)),
    pendingOf(view, pendingBefore),
    metadataOf(view),
  ]);
  return {
    type: table.config.type,
    tableVersion: table.config.version,
    writerSigns,
    properties: {
      payloadClass: payloadClassOf(table.config),
      customMerge: customMergeOf(table.config),
      hasChangeData: table.config.properties.get('hoodie.table.cdc.enabled')?.toLowerCase() === 'true',
    },
    pending,
    lateCommits: await lateCommitsOf(table, metadata),
    savepoints: instants.filter(({ kind }) => kind === 'savepoint').map(({ instant }) => instant.time),
    writes: writesOf(writes),
    backlog: backlogOf(slicesOf(free), instants),
    crowded: crowdedOf(free),
    superseded: supersededOf(view, writes),
    ...agesOf(view),
    metadataDeltaCommits: metadata && deltaCommitsSinceCompaction(metadata.timeline).length,
    runByOthers: runByOthersOf(instants),
  };
}

function agesOf({
  table: { config },
  partitions,
  clock,
}: TableView): Pick<Facts, 'oldestPartitionAt' | 'mayHaveOlderPartition' | 'oldestPartitionDate'> {
  const filled = partitions.filter(({ slices }) => slices.length > 0);
  const writtenMs = least(filled.map(({ lastWriteMs }) => lastWriteMs));
  const dateMs = least(
    filled.flatMap(({ partition }) => endOfPartitionDate(partition, config.partitionFields) ?? []),
  );
  return {
    oldestPartitionAt: writtenMs === null ? null : iso(writtenMs),
    mayHaveOlderPartition: filled.some(({ isLastWriteArchived }) => isLastWriteArchived),
    oldestPartitionDate: dateMs === null ? null : iso(dateMs - clock.offsetMs(dateMs)),
  };
}

function writesOf(writes: InstantSummary[]): Facts['writes'] {
  const recent = writes
    .filter(({ kind }) => kind === 'write')
    .sort((a, b) => endOf(a) - endOf(b))
    .slice(-RECENT_WRITES);
  const [first, last] = [recent[0], recent.at(-1)];
  const seconds = first && last ? (endOf(last) - endOf(first)) / 1000 : 0;
  const changed = sum(recent, ({ rows }) => rows.changed);
  return {
    completed: writes.length,
    oldest: writes
      .slice(0, MAX_OLD_WRITES)
      .map((write) => ({ time: write.instant.time, at: iso(endOf(write)) })),
    lastAt: last ? iso(endOf(last)) : null,
    intervalMs: intervalOf(recent),
    // The first commit's rows are left out, since they arrived before the measured span.
    recordsPerSecond: first && seconds > 0 ? (changed - first.rows.changed) / seconds : null,
    amplification: changed > 0 ? sum(recent, ({ rows }) => rows.written) / changed : null,
  };
}

function intervalOf(writes: InstantSummary[]): number | undefined {
  const ends = writes.slice(-WRITES_FOR_INTERVAL).map(endOf);
  const intervals = ends.slice(1).map((end, i) => end - ends[i]!);
  return intervals.sort((a, b) => a - b)[Math.floor((intervals.length - 1) / 2)];
}

function backlogOf(slices: SliceSummary[], instants: InstantSummary[]): Facts['backlog'] {
  const logged = slices.filter(({ oldestLogMs }) => oldestLogMs !== null);
  const planned = instants.findLast(({ kind }) => kind === 'compaction')?.instant.time ?? '';
  return {
    fileGroups: logged.length,
    baseBytes: sum(logged, ({ baseBytes }) => baseBytes),
    logFiles: sum(logged, ({ logFiles }) => logFiles),
    logBytes: sum(logged, ({ logBytes }) => logBytes),
    deltaCommits: instants.filter(
      ({ kind, instant: { action, state, time, completionTime = time } }) =>
        kind === 'write' && action === 'deltacommit' && state === 'completed' && completionTime > planned,
    ).length,
    oldestLogAt: oldestLogAtOf(logged),
  };
}

function crowdedOf(
  partitions: { partition: string; lastWriteMs: number; bytes: number; slices: SliceSummary[] }[],
): Facts['crowded'] {
  return partitions
    .map(({ slices, ...rest }) => {
      const sizes = slices.map(bytesOf).filter((size) => size < NEVER_SMALL_BYTES);
      return { ...rest, sizes, small: sizes.filter((size) => size < SMALL_FILE_BYTES).length };
    })
    .filter(({ sizes }) => sizes.length >= 2)
    .sort((a, b) => b.small - a.small || b.sizes.length - a.sizes.length || a.lastWriteMs - b.lastWriteMs)
    .slice(0, MAX_CROWDED_PARTITIONS)
    .map(({ partition, lastWriteMs, bytes, sizes }) => ({
      partition,
      lastWriteAt: iso(lastWriteMs),
      bytes,
      sizes: sizes.sort((a, b) => a - b).slice(0, MAX_SIZES),
    }));
}

function supersededOf(
  { table, partitions, clock }: TableView,
  writes: InstantSummary[],
): Facts['superseded'] {
  const all = partitions.flatMap(({ superseded }) => superseded).sort((a, b) => compareText(a.time, b.time));
  const entries: typeof all = [];
  for (const { time, files, bytes } of all) {
    const last = entries.at(-1);
    if (!last || (last.time !== time && entries.length < MAX_SUPERSEDED))
      entries.push({ time, files, bytes });
    else Object.assign(last, { files: last.files + files, bytes: last.bytes + bytes });
  }
  // A clean keeps the snapshot of the last write before the oldest pending write, and all later snapshots.
  const [pending] = table.timeline.pendingWrites;
  const keptFrom =
    writes.findLast(({ instant }) => !pending || instant.time < pending.time)?.instant.time ?? '';
  return entries.map((entry) => {
    const write = writes.find(({ instant }) => instant.time === entry.time);
    return {
      ...entry,
      at: iso(write ? endOf(write) : epochMsOf(clock, entry.time)),
      writesAfter: writes.filter(({ instant }) => instant.time > entry.time).length,
      ...(pending && entry.time >= keptFrom && { heldBy: pending.time }),
    };
  });
}

/**
 * Returns null if opening the metadata table is refused. Hudi rebuilds a missing metadata table, so that must
 * not fail the whole observation.
 */
async function metadataOf(view: TableView): Promise<MetadataTable | null> {
  try {
    return await view.metadata();
  } catch (error) {
    if (error instanceof RefusedError) return null;
    throw error;
  }
}

/**
 * Returns the latest run of each service by something other than Laketender. Archival and the metadata
 * table's services leave no instant on this timeline, so they never appear.
 */
function runByOthersOf(instants: InstantSummary[]): Facts['runByOthers'] {
  const found: Facts['runByOthers'] = {};
  for (const { kind, isOurs, endedMs, instant } of instants) {
    const service = scheduledServiceSchema.options.find((each) => each === kind);
    if (service && endedMs !== null && !isOurs) found[service] = { time: instant.time, at: iso(endedMs) };
  }
  return found;
}
