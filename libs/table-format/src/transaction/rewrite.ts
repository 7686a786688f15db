import type { MetadataChanges } from '../metadata-table/delta-commit.ts';
import type { NewBaseFile } from '../metadata-table/new-base-file.ts';
import { recordsForRewrite } from '../metadata-table/rewrite-records.ts';
import { encodeCommitMetadata, type CommitMetadata } from '../timeline/commit-metadata.ts';
import type { Completion } from './commit.ts';

/** What a service made that rewrites rows into new base files. */
export interface ServiceResult {
  metadata: CommitMetadata;
  files: NewBaseFile[];
  prepare?: Completion['prepare'];
  /** What the indexes of keys are owed, if keys have moved. */
  movedKeys?: MetadataChanges;
}

export function completionOfRewrite(
  time: string,
  { metadata, files, prepare, movedKeys }: ServiceResult,
): Completion {
  return {
    files,
    prepare,
    async metadataChanges(indexes) {
      const changes: MetadataChanges = new Map(movedKeys);
      for (const [partition, records] of await recordsForRewrite(indexes, time, files)) {
        changes.set(partition, { records });
      }
      return changes;
    },
    content: ({ timeline }) => encodeCommitMetadata(metadata, timeline.layout),
  };
}
