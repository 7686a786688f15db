import { joinPath } from '@laketender/storage/storage';
import { logFileName, parseLogFileName } from '../file-group/file-name.ts';
import type { FileGroup } from '../file-group/file-slice.ts';
import { markerPathOf } from '../file-group/markers.ts';
import { markPartition } from '../file-group/partitions.ts';
import { SCHEMA_ON_READ_KEY } from '../file-system-view/resolve-schema.ts';
import { repeatSchemaHistory } from '../table/schema-history.ts';
import { signed } from '../instants/signature.ts';
import type { MetadataChanges } from '../metadata-table/delta-commit.ts';
import { indexNewColumns } from '../metadata-table/indexed-columns.ts';
import { indexKeys } from '../metadata-table/keys.ts';
import type { NewBaseFile } from '../metadata-table/new-base-file.ts';
import { recordsForRewrite } from '../metadata-table/rewrite-records.ts';
import {
  widenedRangeRecords,
  writtenRangeRecords,
  type TableAdditions,
} from '../metadata-table/written-ranges.ts';
import { rollBackTarget } from '../rollback/roll-back-target.ts';
import { RollbackFileFinder } from '../rollback/rollback-file-finder.ts';
import { rollbackTargetAt } from '../rollback/targets.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { encodeCommitMetadata, type CommitMetadata } from '../timeline/commit-metadata.ts';
import { Attempt } from '../transaction/attempt.ts';
import type { Claim } from '../transaction/claim.ts';
import type { Completion } from '../transaction/commit.ts';
import type { ServiceContext } from '../transaction/context.ts';
import { exclusively } from '../transaction/locked-table.ts';
import type { ConcurrentWritePolicy } from '../transaction/writes-in-flight.ts';
import { refuseExpressionIndex } from './writable.ts';

export interface WriteResult {
  metadata: CommitMetadata;
  /** The base files and logs that the write has published. */
  files: NewBaseFile[];
  additions: TableAdditions;
  /** The changes to the record index and the secondary indexes. */
  keyChanges: MetadataChanges;
  /** Called under the lock. It throws if the table has changed so that the write must not complete. */
  checkConflicts(table: HudiTable): Promise<void>;
  /** If this is set, the write commits only when every other write in flight has named its file groups. */
  concurrentWrites?: ConcurrentWritePolicy | undefined;
}

/**
 * One try at a commit or a delta commit. It ends with `commit`, or with `abort` if anything fails, including
 * `commit`.
 */
export class WriteAttempt {
  readonly time: string;
  private readonly attempt: Attempt;
  private hasPublished = false;
  private logs = 0;

  constructor(
    private readonly context: ServiceContext,
    private readonly claim: Claim,
    /** The table as it was when the write began. */
    readonly table: HudiTable,
  ) {
    this.time = claim.time;
    this.attempt = new Attempt(context, claim);
  }

  stagingPath(name: string): string {
    return this.attempt.stagingPath(name);
  }

  newBaseFileName(fileId: string): string {
    return this.attempt.newBaseFileName(fileId);
  }

  /** Before table version 8, a log is named after its slice, which can be that of a pending compaction. */
  newLogFile({ fileId, slices }: FileGroup): { name: string; version: number } {
    const { baseInstant = '', logFiles = [] } = slices.at(-1) ?? {};
    const [instant, version] = this.table.config.features.logs.namedAfterWrite
      ? [this.time, 1]
      : [baseInstant, Math.max(0, ...logFiles.map((log) => log.version)) + 1];
    return { name: logFileName(fileId, instant, version, `${this.logs++}-0-0`), version };
  }

  /** Marks the write inflight, and tells writers and services which file groups it is going to change. */
  async announce(profile: CommitMetadata): Promise<void> {
    const content = encodeCommitMetadata(profile, this.table.timeline.layout);
    await this.attempt.changing((storage) => storage.write(this.pathOf('inflight'), content));
  }

  /** Moves a file from its staging path into the table, where it counts only once the write commits. */
  async publish(partition: string, name: string, stagedFile: string, isNewGroup: boolean): Promise<void> {
    const path = joinPath(partition, name);
    const ofLog = this.table.config.features.logs.marker;
    const marker = parseLogFileName(name) ? ofLog : isNewGroup ? 'CREATE' : 'MERGE';
    await this.attempt.changing(async (storage) => {
      this.hasPublished = true;
      if (isNewGroup) await markPartition(storage, partition, this.time);
      await storage.write(markerPathOf(this.time, path, marker), Buffer.alloc(0));
      await storage.moveIn(stagedFile, path, this.context.signal);
    });
  }

  commit(result: WriteResult): Promise<void> {
    const { metadata, files, additions } = result;
    const completion: Completion = {
      files,
      prepare: async ({ table, storage }) => {
        await result.checkConflicts(table);
        refuseExpressionIndex(table);
        if (SCHEMA_ON_READ_KEY in metadata.extraMetadata)
          await repeatSchemaHistory(table, storage, this.time);
        if (additions.columns.length > 0) await indexNewColumns(table, storage, [...additions.columns]);
      },
      metadataChanges: async (indexes) => {
        const ranges = { version: indexes.stats.version, additions, keys: await indexKeys() };
        const all = await recordsForRewrite(indexes, this.time, files, (metadata, stats) =>
          writtenRangeRecords(metadata, stats, ranges),
        );
        for (const index of ['column_stats', 'partition_stats']) {
          const written = all.get(index);
          if (written)
            all.set(
              index,
              written.concat(await widenedRangeRecords(indexes.metadata, index, written, ranges)),
            );
        }
        const changes: MetadataChanges = new Map(result.keyChanges);
        for (const [partition, records] of all) changes.set(partition, { records });
        return changes;
      },
      content: ({ timeline }) =>
        encodeCommitMetadata({ ...metadata, extraMetadata: signed(metadata.extraMetadata) }, timeline.layout),
    };
    return this.attempt.complete(completion, result.concurrentWrites);
  }

  /**
   * Aborts the write. A write that has put nothing into the table leaves no trace. Any other is rolled back
   * as Hudi would roll it back.
   */
  async abort(): Promise<void> {
    try {
      await exclusively(
        { ...this.context, signal: undefined },
        `the rollback of ${this.time}`,
        async (locked) => {
          const target = await rollbackTargetAt(locked.table, this.time);
          if (!target?.instant || target.instant.state === 'completed') return;
          if (this.hasPublished || target.rollback || locked.indexes?.metadata.timeline.writeAt(this.time))
            await rollBackTarget(locked, target, new RollbackFileFinder(locked.table.storage));
          else
            for (const state of ['inflight', 'requested'] as const)
              await locked.storage.delete(this.pathOf(state));
        },
      );
    } catch (error) {
      await this.attempt.abandon();
      throw error;
    }
    await this.attempt.abort();
  }

  private pathOf(state: 'requested' | 'inflight'): string {
    const { layout } = this.table.timeline;
    return layout.pendingPath(this.time, this.claim.kind.actionIn(layout), state);
  }
}
