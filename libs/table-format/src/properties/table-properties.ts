import { crc32 } from 'node:zlib';
import { featuresOf, type CreatableVersion } from '@laketender/contracts/table-features';
import { INITIAL_VERSION_KEY, type TableType } from './table-config.ts';

/** The settings that a table is created with, and keeps. */
export interface TableDesign {
  name: string;
  type: TableType;
  version: CreatableVersion;
  key: string[];
  partitionBy: string[];
  /**
   * The ordering field. Of two versions of a row, the one with the greater value wins. Without an ordering
   * field, the later one wins.
   */
  ordering?: string | undefined;
  /** Whether a null in an upsert leaves the stored value as it is. */
  partialUpdates?: boolean | undefined;
  /** An Avro schema. If it is set, the table has its columns before its first write. */
  schema?: string | undefined;
}

type Properties = Record<string, string | undefined>;

/** Hudi's default for `hoodie.archivelog.folder`, by the archive's format. */
export const ARCHIVE_FOLDERS = { log: 'archived', lsm: 'history' };

const MODEL = 'org.apache.hudi.common.model';
const DEFAULT_MERGER = 'eeb8d96f-b1e4-49fd-bbf8-28ac514178e5';
const PAYLOAD_MERGER = '00000000-0000-0000-0000-000000000000';

export function dataProperties(design: TableDesign, metadataPartitions: string[]): Map<string, string> {
  const { name, type, version, key, partitionBy } = design;
  return propertiesOf(name, version, {
    'hoodie.table.type': type,
    'hoodie.table.create.schema': design.schema,
    'hoodie.table.recordkey.fields': key.join(),
    'hoodie.table.partition.fields': partitionBy.join() || undefined,
    'hoodie.table.base.file.format': 'PARQUET',
    'hoodie.populate.meta.fields': 'true',
    'hoodie.table.cdc.enabled': 'false',
    'hoodie.partition.metafile.use.base.format': 'false',
    'hoodie.datasource.write.hive_style_partitioning': 'false',
    // Partition values are URL-encoded, so that a value with a slash stays one folder.
    'hoodie.datasource.write.partitionpath.urlencode': 'true',
    'hoodie.table.metadata.partitions': metadataPartitions.join(),
    'hoodie.table.metadata.partitions.inflight': '',
    ...(namesClasses(version) ? mergingByPayload(design) : mergingByMode(design)),
  });
}

export function metadataProperties({ name, version }: TableDesign): Map<string, string> {
  return propertiesOf(`${name}_metadata`, version, {
    'hoodie.table.type': 'MERGE_ON_READ',
    'hoodie.table.recordkey.fields': 'key',
    'hoodie.table.base.file.format': 'HFILE',
    'hoodie.populate.meta.fields': 'false',
    'hoodie.compaction.payload.class': 'org.apache.hudi.metadata.HoodieMetadataPayload',
    ...(namesClasses(version)
      ? {
          'hoodie.table.keygenerator.class': 'org.apache.hudi.metadata.HoodieTableMetadataKeyGenerator',
          'hoodie.compaction.record.merger.strategy': DEFAULT_MERGER,
        }
      : {
          'hoodie.table.keygenerator.type': 'HOODIE_TABLE_METADATA',
          'hoodie.record.merge.mode': 'CUSTOM',
          'hoodie.record.merge.strategy.id': PAYLOAD_MERGER,
        }),
  });
}

function namesClasses(version: CreatableVersion): boolean {
  return featuresOf(version).properties.newTableStyle === 'classes';
}

function mergingByPayload(design: TableDesign): Properties {
  const { ordering, partialUpdates } = design;
  const payload = partialUpdates
    ? 'PartialUpdateAvro'
    : ordering
      ? 'DefaultHoodieRecord'
      : 'OverwriteWithLatestAvro';
  return {
    'hoodie.table.keygenerator.class': `org.apache.hudi.keygen.${generatorOf(design).className}KeyGenerator`,
    'hoodie.table.precombine.field': ordering,
    'hoodie.compaction.payload.class': `${MODEL}.${payload}Payload`,
    'hoodie.compaction.record.merger.strategy': DEFAULT_MERGER,
  };
}

function mergingByMode(design: TableDesign): Properties {
  const { ordering, partialUpdates } = design;
  const payload = ordering ? 'PartialUpdateAvro' : 'OverwriteNonDefaultsWithLatestAvro';
  return {
    'hoodie.table.format': 'native',
    'hoodie.table.keygenerator.type': generatorOf(design).type,
    'hoodie.table.ordering.fields': ordering,
    'hoodie.record.merge.mode': ordering ? 'EVENT_TIME_ORDERING' : 'COMMIT_TIME_ORDERING',
    ...(partialUpdates && {
      'hoodie.table.partial.update.mode': 'IGNORE_DEFAULTS',
      'hoodie.table.legacy.payload.class': `${MODEL}.${payload}Payload`,
    }),
  };
}

/** Returns the key generator that Spark infers from the same fields. */
function generatorOf({ key, partitionBy }: TableDesign): { type: string; className: string } {
  if (partitionBy.length === 0) return { type: 'NON_PARTITION', className: 'Nonpartitioned' };
  const isSimple = key.length === 1 && partitionBy.length === 1;
  return isSimple ? { type: 'SIMPLE', className: 'Simple' } : { type: 'COMPLEX', className: 'Complex' };
}

function propertiesOf(name: string, version: CreatableVersion, own: Properties): Map<string, string> {
  const { properties, timeline } = featuresOf(version);
  const all: Properties = {
    'hoodie.table.name': name,
    'hoodie.table.checksum': String(crc32(`.${name}`)),
    'hoodie.table.version': String(version),
    'hoodie.table.timeline.timezone': 'UTC',
    'hoodie.datasource.write.drop.partition.columns': 'false',
    [INITIAL_VERSION_KEY]: properties.recordsInitialVersion ? String(version) : undefined,
    'hoodie.timeline.layout.version': String(timeline.layoutVersion),
    'hoodie.timeline.path': timeline.layoutVersion === 2 ? 'timeline' : undefined,
    'hoodie.timeline.history.path': timeline.archiveFormat === 'lsm' ? 'history' : undefined,
    'hoodie.archivelog.folder': ARCHIVE_FOLDERS[timeline.archiveFormat],
    ...own,
  };
  return new Map(Object.entries(all).filter((entry): entry is [string, string] => entry[1] !== undefined));
}
