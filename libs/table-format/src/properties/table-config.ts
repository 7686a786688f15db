import { crc32 } from 'node:zlib';
import { DamagedFileError, errorCodeOf, NotATableError, RefusedError } from '@laketender/common/errors';
import {
  featuresOf,
  predatesChecksums,
  TABLE_VERSIONS,
  type TableFeatures,
  type TableVersion,
} from '@laketender/contracts/table-features';
import type { Storage } from '@laketender/storage/storage';
import { parseJavaProperties } from './java-properties.ts';

export type TableType = 'COPY_ON_WRITE' | 'MERGE_ON_READ';

export interface TableConfig {
  name: string;
  type: TableType;
  version: TableVersion;
  features: TableFeatures;
  /** The features of the version at which the table was created. Files from before an upgrade follow these. */
  initialFeatures: TableFeatures;
  baseFileFormat: string;
  timelineZone: 'LOCAL' | 'UTC';
  hasMetaFields: boolean;
  recordKeyFields: string[];
  partitionFields: string[];
  orderingFields: string[];
  /** The metadata table's finished partitions; none if there is no metadata table. */
  metadataPartitions: string[];
  properties: ReadonlyMap<string, string>;
}

export const PROPERTIES = '.hoodie/hoodie.properties';
export const BACKUP_PROPERTIES = `${PROPERTIES}.backup`;
export const INITIAL_VERSION_KEY = 'hoodie.table.initial.version';

/** Matches the properties that Hudi stored before 0.6, which introduced table versions. */
const VERSION_0_KEY =
  /^hoodie\.(table\.(name|type|(ro|rt|base|log)\.file\.format)|timeline\.layout\.version|archivelog\.folder|compaction\.payload\.class)$/;

/**
 * Reads the table's properties. Hudi makes a backup before it changes them, and the backup is used while the
 * main file is missing or torn.
 */
export async function readTableConfig(storage: Storage): Promise<TableConfig> {
  let damage: DamagedFileError | undefined;
  // The third try covers a writer that finished its change between the first two tries.
  for (const path of [PROPERTIES, BACKUP_PROPERTIES, PROPERTIES]) {
    const bytes = await readIfPresent(storage, path);
    if (!bytes) continue;
    const properties = parseJavaProperties(bytes);
    const fault = faultOfProperties(properties);
    if (!fault) return configOf(properties, storage.describe(path));
    damage ??= new DamagedFileError(storage.describe(path), `${fault}, and there is no valid backup`);
  }
  if (damage) throw damage;
  const cause = (await storage.stat('')) ? `it has no ${PROPERTIES}` : 'it does not exist';
  throw new NotATableError(`${storage.location} is not a Hudi table: ${cause}.`);
}

/** The top-level column that holds a key, partition or ordering field, which can be nested. */
export function topColumnOf(field: string): string {
  return field.split('.')[0]!;
}

export function listProperty(properties: ReadonlyMap<string, string>, key: string): string[] {
  return (properties.get(key) ?? '')
    .split(',')
    .map((item) => item.trim())
    .filter((item) => item !== '');
}

export async function readIfPresent(storage: Storage, path: string): Promise<Buffer | null> {
  try {
    return await storage.read(path);
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes(errorCodeOf(error) ?? '')) return null;
    throw error;
  }
}

export function faultOfProperties(properties: Map<string, string>): string | null {
  const name = properties.get('hoodie.table.name');
  if (name === undefined) return 'it lacks hoodie.table.name';
  const checksum = properties.get('hoodie.table.checksum');
  if (checksum === undefined) {
    const version = properties.get('hoodie.table.version');
    const isOld = version === undefined ? predatesVersions(properties) : predatesChecksums(Number(version));
    return isOld ? null : 'it lacks hoodie.table.checksum';
  }
  const expected = crc32(`${properties.get('hoodie.database.name') ?? ''}.${name}`);
  return Number(checksum) === expected ? null : 'hoodie.table.checksum does not match the table name';
}

/**
 * Whether the properties are from before table versions. A newer file that was truncated has no version
 * either, but it has other keys.
 */
function predatesVersions(properties: Map<string, string>): boolean {
  return (
    properties.has('hoodie.table.type') && [...properties.keys()].every((key) => VERSION_0_KEY.test(key))
  );
}

export function configOf(properties: Map<string, string>, file: string): TableConfig {
  function choice<const T extends string>(key: string, what: string, fallback: string, allowed: T[]): T {
    const value = properties.get(key)?.trim() || fallback;
    const found = allowed.find((option) => option.toLowerCase() === value.toLowerCase());
    if (found !== undefined) return found;
    throw new RefusedError(`${file}: ${what} ${value} is not supported (supported: ${allowed.join(', ')}).`);
  }
  const version = Number(
    choice('hoodie.table.version', 'table version', '0', TABLE_VERSIONS.map(String)),
  ) as TableVersion;
  choice('hoodie.table.format', 'table format', 'native', ['native']);
  const ordering = listProperty(properties, 'hoodie.table.ordering.fields');
  return {
    name: properties.get('hoodie.table.name') ?? '',
    type: choice('hoodie.table.type', 'table type', 'COPY_ON_WRITE', ['COPY_ON_WRITE', 'MERGE_ON_READ']),
    version,
    features: featuresOf(version),
    initialFeatures: featuresOf(Number(properties.get(INITIAL_VERSION_KEY))),
    baseFileFormat: (properties.get('hoodie.table.base.file.format') ?? 'PARQUET').trim().toUpperCase(),
    timelineZone: choice('hoodie.table.timeline.timezone', 'timeline time zone', 'LOCAL', ['LOCAL', 'UTC']),
    hasMetaFields: properties.get('hoodie.populate.meta.fields')?.toLowerCase() !== 'false',
    recordKeyFields: listProperty(properties, 'hoodie.table.recordkey.fields'),
    // A custom key generator stores each field as `name:type`.
    partitionFields: listProperty(properties, 'hoodie.table.partition.fields').map((f) =>
      f.replace(/:.*/, ''),
    ),
    orderingFields:
      ordering.length > 0 ? ordering : listProperty(properties, 'hoodie.table.precombine.field'),
    metadataPartitions: listProperty(properties, 'hoodie.table.metadata.partitions'),
    properties,
  };
}
