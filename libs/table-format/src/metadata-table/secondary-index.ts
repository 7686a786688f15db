import { encodeBlocks, type MetadataChanges } from './delta-commit.ts';
import { readIndexDefinitions } from './index-definitions.ts';
import { fileGroupIndex } from './keys.ts';
import { fileGroupsOf, openMetadataTable, type MetadataTable } from './metadata-table.ts';
import { RECORD_TYPE } from './record.ts';
import type { HudiTable } from '../table/hudi-table.ts';

/** A column's value as Java prints it, and a record key. */
export type SecondaryEntry = [value: string | null, key: string];

/** Collects what one instant changes in a secondary index, as log blocks. */
export class SecondaryIndexChanges {
  private readonly blocks = new Map<string, Buffer[]>();

  private constructor(
    private readonly metadata: MetadataTable,
    private readonly time: string,
    readonly partition: string,
    /** The indexed columns. */
    readonly columns: string[],
    /** Version 2 also indexes nulls, and keeps all entries of one value in one file group. */
    private readonly isVersion2: boolean,
    private readonly fileIds: string[],
  ) {}

  /** Returns one collector for each of the table's secondary indexes. */
  static async open(table: HudiTable, time: string): Promise<SecondaryIndexChanges[]> {
    const names = table.config.metadataPartitions.filter((name) => name.startsWith('secondary_index_'));
    const metadata = names.length > 0 ? await openMetadataTable(table) : null;
    if (!metadata) return [];
    const definitions = await readIndexDefinitions(table);
    return Promise.all(
      names.map(async (name) => {
        const { columns = [], version } = definitions.get(name) ?? {};
        const fileIds = (await fileGroupsOf(metadata, name)).map(({ fileId }) => fileId);
        return new SecondaryIndexChanges(metadata, time, name, columns, version === 'V2', fileIds);
      }),
    );
  }

  /** No entry may be both removed and added. */
  change(entries: SecondaryEntry[], isAdded: boolean): void {
    const escape = (text: string): string => text.replace(this.isVersion2 ? /[\\$\0]/g : /[\\$]/g, '\\$&');
    const keysOfGroups = this.fileIds.map((): string[] => []);
    for (const [value, recordKey] of entries) {
      if (value === null && !this.isVersion2) continue;
      const prefix = `${value === null ? '\0' : escape(value)}$`;
      const key = prefix + escape(recordKey);
      keysOfGroups[fileGroupIndex(this.isVersion2 ? prefix : key, this.fileIds.length)]!.push(key);
    }
    for (const [position, keys] of keysOfGroups.entries()) {
      if (keys.length === 0) continue;
      const body = { type: RECORD_TYPE.secondaryIndex, SecondaryIndexMetadata: { isDeleted: false } };
      const changes = isAdded ? { records: keys.map((key) => ({ key, ...body })) } : { deletedKeys: keys };
      const fileId = this.fileIds[position]!;
      const blocks = encodeBlocks(this.metadata, this.partition, this.time, changes);
      this.blocks.set(fileId, [...(this.blocks.get(fileId) ?? []), ...blocks]);
    }
  }

  finish(): MetadataChanges {
    return new Map([[this.partition, { blocks: this.blocks }]]);
  }
}
