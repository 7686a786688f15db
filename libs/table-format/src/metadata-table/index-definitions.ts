import { parsing } from '@laketender/common/errors';
import { readIfPresent } from '../properties/table-config.ts';
import type { HudiTable } from '../table/hudi-table.ts';

export interface IndexDefinition {
  columns: string[];
  version: string | null;
  type: string | null;
}

export interface StoredDefinitions {
  indexDefinitions?: Record<
    string,
    { sourceFields?: string[] | null; version?: string | null; indexType?: string | null } | null
  > | null;
}

/**
 * Reads the index definitions, keyed by the name of the metadata table's partition. Table version 6 has no
 * definitions, and later versions do not have one for every index.
 */
export async function readIndexDefinitions(table: HudiTable): Promise<Map<string, IndexDefinition>> {
  const { storage } = table;
  const path = indexDefinitionsPathOf(table);
  const text = (await readIfPresent(storage, path))?.toString();
  return parsing(storage.describe(path), 'its JSON', () => {
    const definitions = new Map<string, IndexDefinition>();
    for (const [name, stored] of Object.entries(
      (JSON.parse(text || '{}') as StoredDefinitions).indexDefinitions ?? {},
    )) {
      if (stored)
        definitions.set(name, {
          columns: [...(stored.sourceFields ?? [])],
          version: stored.version ?? null,
          type: stored.indexType?.toLowerCase() ?? null,
        });
    }
    return definitions;
  });
}

export function indexDefinitionsPathOf({ config }: HudiTable): string {
  return config.properties.get('hoodie.table.index.defs.path') || '.hoodie/.index_defs/index.json';
}
