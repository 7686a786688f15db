import { LaketenderError } from '@laketender/common/errors';
import { signed } from '../instants/signature.ts';
import type { MetadataChanges } from '../metadata-table/delta-commit.ts';
import { expressionRecords, type Rewritten } from '../metadata-table/expression-index.ts';
import { indexKeys } from '../metadata-table/keys.ts';
import type { NewBaseFile } from '../metadata-table/new-base-file.ts';
import { hasRecordIndex } from '../metadata-table/record-index.ts';
import { recordsForRewrite } from '../metadata-table/rewrite-records.ts';
import { encodeCommitMetadata, type CommitMetadata } from '../timeline/commit-metadata.ts';
import type { Completion } from './commit.ts';

/** The result of a service that rewrites rows into new base files. */
export interface ServiceResult {
  metadata: CommitMetadata;
  files: NewBaseFile[];
  /** Where the rows of the new base files come from. A service that writes none leaves it out. */
  rewritten?: Rewritten[];
  prepare?: Completion['prepare'];
  afterCommit?: Completion['afterCommit'];
  /**
   * Set if keys have left their file groups: the changes to the record index, or null if the table had no
   * record index.
   */
  movedKeys?: MetadataChanges | null;
}

export function completionOfRewrite(
  time: string,
  { metadata, files, rewritten = [], prepare, afterCommit, movedKeys }: ServiceResult,
): Completion {
  return {
    files,
    prepare,
    afterCommit,
    async metadataChanges(indexes) {
      const { data } = indexes.metadata;
      if (movedKeys !== undefined && hasRecordIndex(data) !== (movedKeys !== null)) {
        throw new LaketenderError(
          `${data.storage.location}: a record index was added or dropped while we worked. Try again.`,
        );
      }
      const changes: MetadataChanges = new Map(movedKeys);
      for (const [partition, records] of await recordsForRewrite(indexes, time, files)) {
        changes.set(partition, { records });
      }
      for (const index of indexes.expressions) {
        const records = await expressionRecords(indexes.metadata, index, rewritten, await indexKeys());
        changes.set(index.partition, { records });
      }
      return changes;
    },
    content: ({ timeline }) =>
      encodeCommitMetadata({ ...metadata, extraMetadata: signed(metadata.extraMetadata) }, timeline.layout),
  };
}
