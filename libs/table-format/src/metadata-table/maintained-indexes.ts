import { DamagedFileError, RefusedError, TableBusyError, UnsupportedError } from '@laketender/common/errors';
import type { FileGroup } from '../file-group/file-slice.ts';
import { listProperty } from '../properties/table-config.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { expressionIndexesOf, isExpressionIndex, type ExpressionIndex } from './expression-index.ts';
import { indexDefinitionsPathOf, readIndexDefinitions } from './index-definitions.ts';
import { fileGroupsOf, openMetadataTable, type MetadataTable } from './metadata-table.ts';
import type { StatsVersion } from './stored-range.ts';

/** A metadata table in which we can keep every partition correct through a compaction. */
export interface MaintainedIndexes {
  metadata: MetadataTable;
  stats: StatsDefinition;
  expressions: ExpressionIndex[];
  /** The file groups of the partitions that services write, when the metadata table was opened. */
  fileGroups: Map<string, FileGroup[]>;
}

interface StatsDefinition {
  version: StatsVersion;
  /** The indexed columns. Null if only the writers' settings name them, as on table version 6. */
  columns: string[] | null;
}

const WRITTEN = ['files', 'column_stats', 'partition_stats', 'bloom_filters'];
/**
 * These indexes map keys to file groups, and values to keys. A compaction changes neither, so it need not
 * update them.
 */
const UNAFFECTED = /^(record_index$|secondary_index_)/;

/**
 * Opens the metadata table for a change, or returns null if the table has none. Refuses if a service would leave an index out of date, and
 * names that index.
 */
export async function openMaintainedIndexes(table: HudiTable): Promise<MaintainedIndexes | null> {
  const refuse = (reason: string): never => {
    throw new RefusedError(`${table.storage.location}: ${reason}`);
  };
  const awaitIndex = (what: string): never => {
    throw new TableBusyError(`${table.storage.location}: ${what}`);
  };
  const { properties, metadataPartitions, version, features } = table.config;
  const building = listProperty(properties, 'hoodie.table.metadata.partitions.inflight');
  if (building.length > 0) {
    awaitIndex(`the index ${building.join(', ')} is still being built. Let Hudi finish it, or drop it.`);
  }
  const indexing = table.timeline.instants.find((i) => i.action === 'indexing' && i.state === 'inflight');
  if (indexing)
    awaitIndex(`the index build ${indexing.time} is in flight. Let Hudi finish it, or drop its index.`);
  for (const partition of metadataPartitions) {
    if (
      !table.forHudi &&
      !table.readsNoRows &&
      partition !== 'files' &&
      !features.metadataTable.takesDeleteBlocks
    ) {
      throw new UnsupportedError(
        `${table.storage.location}: the metadata table partition ${partition} is not supported on table version ${version}.`,
      );
    }
    if (
      table.forHudi ||
      WRITTEN.includes(partition) ||
      UNAFFECTED.test(partition) ||
      isExpressionIndex(partition)
    )
      continue;
    throw new UnsupportedError(
      `${table.storage.location}: the metadata table partition ${partition} is not supported, and a native service would leave it out of date.`,
    );
  }
  const expressions = table.forHudi ? [] : await expressionIndexesOf(table);

  const metadata = await openMetadataTable(table);
  if (!metadata) return null;
  if (metadata.config.version !== version) {
    refuse(`it is at table version ${version}, but its metadata table is at ${metadata.config.version}.`);
  }
  const fileGroups = new Map<string, FileGroup[]>();
  for (const partition of [
    ...metadataPartitions.filter((name) => WRITTEN.includes(name)),
    ...expressions.map((index) => index.partition),
  ]) {
    const groups = await fileGroupsOf(metadata, partition);
    assertNoGroupIsMissing(metadata, partition, groups);
    fileGroups.set(partition, groups);
  }
  return { metadata, stats: await readStatsDefinition(table), expressions, fileGroups };
}

/**
 * Keys are assigned to file groups by hash modulo the number of groups, so a missing group would send our
 * records where no reader looks.
 */
function assertNoGroupIsMissing(metadata: MetadataTable, partition: string, groups: FileGroup[]): void {
  const numbers = groups.map(({ fileId }) => /-(\d{4,})(?:-\d+)?$/.exec(fileId)?.[1]);
  const missing = numbers.findIndex((number, position) => Number(number) !== position);
  if (missing >= 0) {
    throw new DamagedFileError(metadata.storage.describe(partition), `it lacks file group number ${missing}`);
  }
}

async function readStatsDefinition(table: HudiTable): Promise<StatsDefinition> {
  const { storage, config, forHudi } = table;
  const { columnStatsVersions } = config.features.metadataTable;
  const undeclared = { version: columnStatsVersions.at(-1)!, columns: null };
  if (!config.metadataPartitions.includes('column_stats')) return undeclared;
  const definition = (await readIndexDefinitions(table)).get('column_stats');
  if (!definition) return undeclared;
  const declared = definition.version ?? 'V1';
  const version = columnStatsVersions.find((known) => known === declared);
  if (version === undefined) {
    if (forHudi) return undeclared;
    throw new UnsupportedError(
      `${storage.describe(indexDefinitionsPathOf(table))}: version ${declared} of column_stats is not supported on table version ` +
        `${config.version}.`,
    );
  }
  return { version, columns: definition.columns.length > 0 ? definition.columns : null };
}
