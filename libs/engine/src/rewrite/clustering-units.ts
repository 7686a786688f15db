import { randomUUID } from 'node:crypto';
import { LaketenderError } from '@laketender/common/errors';
import type { MetadataChanges } from '@laketender/table-format/metadata-table/delta-commit';
import { RecordIndexChanges } from '@laketender/table-format/metadata-table/record-index';
import { onDuckDbPool } from '../duckdb/pool.ts';
import {
  clusterGroup,
  type ClusteredGroup,
  type ClusteringUnit,
  type GroupReceipt,
} from './cluster-group.ts';
import { deserializeFile, serializeFile, type SerialFile } from './serial-file.ts';
import type { RewriteSite } from './site.ts';

/** What some of a plan's units have made. */
export interface ClusteringResult {
  groups: ClusteredGroup<SerialFile>[];
  /** The log blocks, in base64, that tell the record index where the keys now are. Null without a record index. */
  movedKeys: { partition: string; fileId: string; blocks: string[] }[] | null;
}

/** Makes one unit of each group, since a group's rows are sorted together. */
export function clusteringUnitsOf(
  groups: Pick<ClusteringUnit, 'partition' | 'slices' | 'outputs'>[],
  { sortBy, layout }: Pick<ClusteringUnit, 'sortBy' | 'layout'>,
): ClusteringUnit[] {
  return groups.map((group) => ({ ...group, sortBy, layout, idSeed: randomUUID() }));
}

/** Writes, verifies and publishes the units' files, on one pool of DuckDB sessions. It commits nothing. */
export async function runClusteringUnits(
  site: RewriteSite,
  units: ClusteringUnit[],
  onVerified: (receipt: GroupReceipt) => void = () => {},
): Promise<ClusteringResult> {
  const recordIndex = await RecordIndexChanges.open(site.shape.table, site.instantTime, site.clock);
  const groups = await onDuckDbPool(units, site, async (db, unit) => {
    const { files, receipt } = await clusterGroup(db, unit, { ...site, recordIndex });
    onVerified(receipt);
    return { files: files.map(({ file, stat }) => ({ file: serializeFile(file), stat })), receipt };
  });
  return { groups, movedKeys: recordIndex && serializeBlocks(recordIndex.finish()) };
}

/** Joins the results of a plan's units, for its commit. */
export function joinClusteringResults(results: ClusteringResult[]): {
  groups: ClusteredGroup[];
  movedKeys: MetadataChanges | null;
} {
  const groups = results
    .flatMap((result) => result.groups)
    .map(({ files, receipt }) => ({
      files: files.map(({ file, stat }) => ({ file: deserializeFile(file), stat })),
      receipt,
    }));
  const indexed = results.flatMap(({ movedKeys }) => (movedKeys ? [movedKeys] : []));
  if (indexed.length === 0) return { groups, movedKeys: null };
  if (indexed.length < results.length)
    throw new LaketenderError('A record index was added or dropped while the clustering ran. Try again.');
  return { groups, movedKeys: deserializeBlocks(indexed.flat()) };
}

type SerialBlocks = NonNullable<ClusteringResult['movedKeys']>;

function serializeBlocks(changes: MetadataChanges): SerialBlocks {
  return [...changes].flatMap(([partition, { blocks = [] }]) =>
    [...blocks].map(([fileId, own]) => ({
      partition,
      fileId,
      blocks: own.map((block) => block.toString('base64')),
    })),
  );
}

function deserializeBlocks(entries: SerialBlocks): MetadataChanges {
  const changes: MetadataChanges = new Map();
  for (const { partition, fileId, blocks } of entries) {
    const byFileId = changes.get(partition)?.blocks ?? new Map<string, Buffer[]>();
    byFileId.set(fileId, [
      ...(byFileId.get(fileId) ?? []),
      ...blocks.map((block) => Buffer.from(block, 'base64')),
    ]);
    changes.set(partition, { blocks: byFileId });
  }
  return changes;
}
