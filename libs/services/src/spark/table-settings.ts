import { NotATableError, parsing } from '@laketender/common/errors';
import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { readTableConfig } from '@laketender/table-format/properties/table-config';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';

/**
 * What no service may change: the properties of the table and of its metadata table, and its indexes'
 * columns.
 */
export type TableSettings = Record<string, string>;

export interface IndexDefinition {
  sourceFields?: string[] | null;
  indexOptions?: Record<string, string> | null;
}

export async function settingsOf(stale: HudiTable): Promise<TableSettings> {
  const table = await reloadTable(stale);
  const settings: TableSettings = Object.fromEntries(table.config.properties);
  // Hudi keeps this list as a set, in no order.
  settings['hoodie.table.metadata.partitions'] = table.config.metadataPartitions.toSorted().join(',');
  for (const [key, value] of await metadataPropertiesOf(table))
    settings[`${key} of the metadata table`] = value;
  // Statistics indexes are skipped: their columns follow the schema, so a writer may add one at any time.
  for (const [name, { sourceFields }] of Object.entries(await indexDefinitionsOf(table))) {
    if (!name.endsWith('_stats')) settings[`the definition of ${name}`] = (sourceFields ?? []).join(',');
  }
  return settings;
}

export async function assertSettingsKept(table: HudiTable, before: TableSettings): Promise<void> {
  const after = await settingsOf(table);
  const changes = Object.keys({ ...before, ...after })
    .filter((key) => (before[key] ?? '') !== (after[key] ?? ''))
    .map((key) => `${key} was ${before[key] || 'unset'}, and is ${after[key] || 'unset'}`);
  if (changes.length === 0) return;
  throw new VerificationError(
    `${table.storage.location}: the table's settings changed while Spark was at work: ${changes.join('; ')}.`,
  );
}

export async function indexDefinitionsOf({
  storage,
  config,
}: HudiTable): Promise<Record<string, IndexDefinition>> {
  const path = config.properties.get('hoodie.table.index.defs.path') || '.hoodie/.index_defs/index.json';
  if (!(await storage.stat(path))) return {};
  const text = (await storage.read(path)).toString();
  type Stored = { indexDefinitions?: Record<string, IndexDefinition> };
  return parsing(
    storage.describe(path),
    'its JSON',
    () => (JSON.parse(text || '{}') as Stored).indexDefinitions ?? {},
  );
}

async function metadataPropertiesOf({ storage }: HudiTable): Promise<ReadonlyMap<string, string>> {
  try {
    return (await readTableConfig(storage.within('.hoodie/metadata'))).properties;
  } catch (error) {
    if (error instanceof NotATableError) return new Map();
    throw error;
  }
}
