import type { WriterEngine } from '@laketender/contracts/writer-profile';
import type { CommitMetadata } from '../timeline/commit-metadata.ts';

/** What one commit shows of the job that made it. */
export interface WriteSigns {
  /** The writer's engine, judged by the checkpoint that the commit carries. */
  engine: WriterEngine | null;
  /** The id of one file group that the commit wrote to. Null if it wrote nothing. */
  fileId: string | null;
  isNonBlocking: boolean;
  onlyAppends: boolean;
  /** A structured stream's checkpoint identifier. */
  streamId: string | null;
}

/** A simple bucket index puts the bucket's number where a random id would begin. */
export const BUCKET_FILE_ID = /^0000\d{4}-/;
/** Non-blocking writers must agree on a bucket's file id, so it has nothing random. */
const NON_BLOCKING_FILE_ID = /^\d{8}-0000-0000-0000-0{12}/;

const STREAM_CHECKPOINT = '_hudi_streaming_sink_checkpoint';
const CHECKPOINT_KEYS: [string, WriterEngine][] = [
  ['flink_checkpoint_id', 'flink'],
  [STREAM_CHECKPOINT, 'spark-streaming'],
  ['deltastreamer.checkpoint.key', 'streamer'],
  ['streamer.checkpoint.key.v2', 'streamer'],
];

export function writeSignsOf(commit: CommitMetadata): WriteSigns {
  const stats = Object.values(commit.partitionToWriteStats).flat();
  const fileId = stats[0]?.fileId ?? null;
  return {
    engine: CHECKPOINT_KEYS.find(([key]) => key in commit.extraMetadata)?.[1] ?? null,
    streamId: /^\{"([^"\\]+)":/.exec(commit.extraMetadata[STREAM_CHECKPOINT] ?? '')?.[1] ?? null,
    fileId,
    isNonBlocking: NON_BLOCKING_FILE_ID.test(fileId ?? ''),
    onlyAppends:
      commit.operationType === 'INSERT' &&
      stats.every(({ path, prevCommit }) => !path?.includes('.log.') && (prevCommit ?? 'null') === 'null'),
  };
}
