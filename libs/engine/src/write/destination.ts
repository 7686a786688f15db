import type { TableSchema } from '@laketender/table-format/avro/table-schema';
import type { TableConfig } from '@laketender/table-format/properties/table-config';
import { keyGeneratorOf } from '@laketender/table-format/record/key-generator';
import { emptySchema } from '@laketender/table-format/record/schema-evolution';
import type { WriteIndex } from '@laketender/table-format/write/index-declaration';
import { movesKeys, takesPartialUpdates } from '@laketender/table-format/write/writable';
import type { MergeRelease } from '@laketender/table-format/writers/writer-release';

/** All that decides how a record is keyed and encoded. */
export interface Destination {
  config: TableConfig;
  /** The table's index. `isGlobal` is set only if the table has partitions for a key to move between. */
  index: WriteIndex;
  /** The Hudi release of the table's other writers, whose bucket hashing Laketender must match. */
  release: MergeRelease;
  /** The table's schema, without the meta fields. */
  schema: TableSchema;
  /** Whether a key of one field is spelt `field:value`. */
  namesItsField: boolean;
  /** Whether a null in an upsert leaves the stored value as it is. */
  fillsGaps: boolean;
  /** The time zone of the writers' JVMs, if it is declared. A timestamp key generator falls back on it. */
  writersZone?: string | undefined;
  /** Whether each change comes with its own record key. */
  hasOwnKeys?: boolean | undefined;
}

export function newDestination(config: TableConfig, index: WriteIndex, release: MergeRelease): Destination {
  const isComplex = keyGeneratorOf(config, 'The new table') === 'complex';
  return {
    config,
    release,
    index: { ...index, isGlobal: movesKeys(config, index) },
    schema: emptySchema(config.name),
    namesItsField: isComplex && config.features.columns.complexKeyNamesSingleField,
    fillsGaps: takesPartialUpdates(config),
  };
}
