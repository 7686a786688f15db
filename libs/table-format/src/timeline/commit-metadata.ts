import { parsing } from '@laketender/common/errors';
import { isContainer, readContainer, writeContainer } from '../avro/container.ts';
import { arrayOf, mapOf, modelRecord } from '../avro/declare.ts';
import { checkShape } from '../avro/shape.ts';
import type { TimelineLayout } from './layout.ts';

export interface CommitMetadata {
  partitionToWriteStats: Record<string, WriteStat[]>;
  /** The file groups that the commit replaces. Only a `replacecommit` has this field. */
  partitionToReplaceFileIds?: Record<string, string[]>;
  compacted: boolean;
  extraMetadata: Record<string, string>;
  operationType: string;
}

const TEXTS = ['fileId', 'path', 'prevCommit', 'partitionPath', 'prevBaseFile', 'baseFile'] as const;
const COUNTS = [
  'numWrites',
  'numDeletes',
  'numUpdateWrites',
  'numInserts',
  'totalWriteBytes',
  'totalWriteErrors',
  'fileSizeInBytes',
  'totalLogRecords',
  'totalLogBlocks',
  'totalLogFilesCompacted',
  'totalLogSizeCompacted',
  'totalUpdatedRecordsCompacted',
  'totalCorruptLogBlock',
  'totalRollbackBlocks',
] as const;

/** What a write did to one file. `path` is relative to the table. Hudi may leave out any field. */
export type WriteStat = Partial<
  Record<(typeof TEXTS)[number], string | null> &
    Record<(typeof COUNTS)[number] | 'logVersion' | 'logOffset', number | null> & {
      logFiles: string[] | null;
      /** The sizes of the change data (CDC) files, by path. */
      cdcStats: Record<string, number> | null;
    }
>;

const FIELDS = {
  partitionToWriteStats: mapOf(
    arrayOf(
      modelRecord('HoodieWriteStat', {
        ...Object.fromEntries(TEXTS.map((name) => [name, 'string'])),
        ...Object.fromEntries(COUNTS.map((name) => [name, 'long'])),
        logVersion: 'int',
        logOffset: 'long',
        logFiles: arrayOf('string'),
        cdcStats: mapOf('long'),
      }),
    ),
  ),
  compacted: 'boolean',
  extraMetadata: mapOf('string'),
  version: 'int',
  operationType: 'string',
};
const SCHEMA = modelRecord('HoodieCommitMetadata', FIELDS);
const REPLACE_SCHEMA = modelRecord('HoodieReplaceCommitMetadata', {
  ...FIELDS,
  partitionToReplaceFileIds: mapOf(arrayOf('string')),
});

/** Whether the commit is that of a table service, which moves rows and changes none. */
export function isServiceCommit({ operationType }: CommitMetadata): boolean {
  return ['COMPACT', 'LOG_COMPACT', 'CLUSTER'].includes(operationType);
}

/**
 * Detects Avro or JSON from the bytes, not the table version, since an upgraded table can hold both. An empty
 * file is a commit that wrote nothing.
 */
export function decodeCommitMetadata(bytes: Buffer, file: string): CommitMetadata {
  return parsing(file, 'its commit metadata', () => {
    const decoded: unknown = isContainer(bytes)
      ? readContainer(bytes, file)
      : JSON.parse(bytes.toString() || '{}');
    checkShape(decoded, REPLACE_SCHEMA);
    const raw = decoded as { [K in keyof CommitMetadata]?: CommitMetadata[K] | null };
    return {
      partitionToWriteStats: raw.partitionToWriteStats ?? {},
      partitionToReplaceFileIds: raw.partitionToReplaceFileIds ?? {},
      compacted: raw.compacted ?? false,
      extraMetadata: raw.extraMetadata ?? {},
      operationType: raw.operationType ?? 'UNKNOWN',
    };
  });
}

/** Encodes the content of a completed write, as a `replacecommit` if `partitionToReplaceFileIds` is set. */
export function encodeCommitMetadata(metadata: CommitMetadata, layout: TimelineLayout): Buffer {
  const { compacted, extraMetadata, operationType, partitionToReplaceFileIds } = metadata;
  // Hudi reads the counts into primitives, which a null would break.
  const zeros = Object.fromEntries(COUNTS.map((name) => [name, 0]));
  const partitionToWriteStats = Object.fromEntries(
    Object.entries(metadata.partitionToWriteStats).map(([partition, stats]) => [
      partition,
      stats.map((stat) => ({ ...zeros, ...stat })),
    ]),
  );
  const record = {
    partitionToWriteStats,
    compacted,
    extraMetadata,
    operationType,
    partitionToReplaceFileIds,
  };
  return layout.commitEncoding === 'json'
    ? Buffer.from(JSON.stringify(record, null, 2))
    : writeContainer(partitionToReplaceFileIds ? REPLACE_SCHEMA : SCHEMA, { ...record, version: 1 });
}
