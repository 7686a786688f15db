import { UnsupportedError } from '@laketender/common/errors';
import type { WriterDeclaration } from '@laketender/contracts/writer-profile';
import { openStorage } from '@laketender/storage/open-storage';
import type { Storage } from '@laketender/storage/storage';
import { readTableConfig, type TableConfig } from '../properties/table-config.ts';
import { loadTimeline, type Timeline } from '../timeline/timeline.ts';

/** A table's properties and timeline at one moment. It cannot write. */
export interface HudiTable {
  storage: Storage;
  config: TableConfig;
  timeline: Timeline;
  /** The zone of the writers' clocks, as the operator declared it. */
  timezone: string | undefined;
  /** This field and the next three keep the `OpenOptions` that the table was opened with. */
  writer?: WriterDeclaration | undefined;
  forHudi?: boolean | undefined;
  readsNoRows?: boolean | undefined;
  isRestoring?: boolean | undefined;
}

export interface OpenOptions {
  timezone?: string | undefined;
  /** The table's writers, as the operator declared them. Their Hudi release decides how rows are merged. */
  writer?: WriterDeclaration | undefined;
  /**
   * Set if Hudi's own code will write the files and indexes, so kinds that we cannot write are not refused.
   */
  forHudi?: boolean | undefined;
  /** Set for work that neither reads nor writes rows, so a table whose files we cannot read is not refused. */
  readsNoRows?: boolean | undefined;
  /** Set if the service is a restore, so a pending restore is not refused. */
  isRestoring?: boolean | undefined;
}

/** Opens a data table. Refuses an unsupported one, and names the feature in the error. */
export async function openTable(location: string | Storage, options: OpenOptions = {}): Promise<HudiTable> {
  const table = await loadTable(typeof location === 'string' ? openStorage(location) : location, options);
  if (table.forHudi || table.readsNoRows) return table;
  const { baseFileFormat, properties } = table.config;
  const refuse = (what: string): never => {
    throw new UnsupportedError(
      `${table.storage.describe('.hoodie/hoodie.properties')}: ${what} is not supported.`,
    );
  };
  if (baseFileFormat !== 'PARQUET') refuse(`the base file format ${baseFileFormat}`);
  if (properties.get('hoodie.bootstrap.base.path'))
    refuse('a bootstrapped table (hoodie.bootstrap.base.path)');
  return table;
}

/** Reads properties and timeline whatever the base file format, as the metadata table needs. */
export async function loadTable(
  storage: Storage,
  { timezone, writer, forHudi, readsNoRows, isRestoring }: OpenOptions = {},
): Promise<HudiTable> {
  const config = await readTableConfig(storage);
  return {
    storage,
    config,
    timeline: await loadTimeline(storage, config),
    timezone,
    writer,
    forHudi,
    readsNoRows,
    isRestoring,
  };
}

export function reloadTable(table: HudiTable): Promise<HudiTable> {
  return loadTable(table.storage, table);
}
