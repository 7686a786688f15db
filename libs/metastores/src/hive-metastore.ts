import type { HiveSettings } from '@laketender/contracts/metastores';
import { hadoopUser } from '@laketender/hadoop/configuration';
import { MetastoreClient } from '@laketender/hadoop/hive/client';
import type { HiveTable } from '@laketender/hadoop/hive/structs';
import { storageProviderOf } from '@laketender/storage/location';
import { batchesOf } from './batches.ts';
import type { Column, Entry, EntryChange, Metastore, Partition } from './metastore.ts';

/** Hive's own default for how many objects one call takes. */
const BATCH_SIZE = 300;
const ALL = -1;

export class HiveMetastore implements Metastore {
  private readonly client: MetastoreClient;

  constructor(settings: HiveSettings) {
    this.client = new MetastoreClient(settings);
  }

  spell(location: string): string {
    return storageProviderOf(location).hadoop.urlOf(location);
  }

  databases(): Promise<string[]> {
    return this.client.call('get_all_databases', {});
  }

  async *entriesIn(db: string): AsyncIterable<Entry> {
    for (const names of batchesOf(await this.client.call('get_all_tables', { db }), BATCH_SIZE)) {
      const { tables = [] } = await this.client.call('get_table_objects_by_name_req', {
        request: { db, tables: names },
      });
      yield* tables.map(entryOf);
    }
  }

  async find(db: string, table: string): Promise<Entry | undefined> {
    const found = await this.client.callUnless('NoSuchObject', 'get_table_req', { request: { db, table } });
    return found?.table && entryOf(found.table);
  }

  async create({ database, name, partitionKeys, parameters, ...entry }: Entry): Promise<void> {
    if (!(await this.databases()).includes(database))
      await this.client.callUnless('AlreadyExists', 'create_database', { database: { name: database } });
    const { columns: cols, location, inputFormat, outputFormat } = entry;
    const serdeInfo = { serializationLib: entry.serde, parameters: entry.serdeParameters };
    const sd = { cols, location, inputFormat, outputFormat, serdeInfo, parameters: {} };
    const table = {
      dbName: database,
      tableName: name,
      owner: hadoopUser(),
      tableType: 'EXTERNAL_TABLE',
      sd,
      partitionKeys,
      parameters,
    };
    await this.client.callUnless('AlreadyExists', 'create_table', { table });
  }

  async alter(entry: Entry, changeOf: (current: Entry) => EntryChange | undefined): Promise<void> {
    const table = await this.tableOf(entry);
    const change = changeOf(entryOf(table));
    if (!change) return;
    const changed = {
      ...table,
      parameters: change.parameters,
      sd: { ...table.sd, cols: change.columns ?? table.sd?.cols },
    };
    // Without the first, the metastore lists the table's files to count them. Each partition has its own columns.
    const properties = { DO_NOT_UPDATE_STATS: 'true', ...(change.columns && { CASCADE: 'true' }) };
    await this.client.call('alter_table_with_environment_context', {
      ...nameOf(entry),
      changed,
      context: { properties },
    });
  }

  async partitionsOf(entry: Entry): Promise<Partition[]> {
    const found: Partition[] = [];
    const all = await this.client.call('get_partition_names', { ...nameOf(entry), max: ALL });
    for (const names of batchesOf(all, BATCH_SIZE)) {
      const partitions = await this.client.call('get_partitions_by_names', { ...nameOf(entry), names });
      found.push(...partitions.map(({ values = [], sd }) => ({ values, location: sd?.location ?? '' })));
    }
    return found;
  }

  async addPartitions(entry: Entry, partitions: Partition[]): Promise<void> {
    const { sd, dbName, tableName } = await this.tableOf(entry);
    for (const batch of batchesOf(partitions, BATCH_SIZE)) {
      const parts = batch.map(({ values, location }) => ({
        values,
        dbName,
        tableName,
        sd: { ...sd, location },
        parameters: {},
      }));
      await this.client.call('add_partitions_req', {
        request: { ...nameOf(entry), parts, ifNotExists: true, needResult: false },
      });
    }
  }

  async dropPartitions(entry: Entry, partitions: Partition[]): Promise<void> {
    for (const { values } of partitions)
      await this.client.callUnless('NoSuchObject', 'drop_partition', {
        ...nameOf(entry),
        values,
        deleteData: false,
      });
  }

  close(): void {
    this.client.close();
  }

  private async tableOf(entry: Entry): Promise<HiveTable> {
    return (await this.client.call('get_table_req', { request: nameOf(entry) })).table!;
  }
}

function nameOf({ database, name }: Entry): { db: string; table: string } {
  return { db: database, table: name };
}

function entryOf({ dbName = '', tableName = '', sd = {}, partitionKeys, parameters = {} }: HiveTable): Entry {
  const columnsOf = (columns: Partial<Column>[] = []): Column[] =>
    columns.map(({ name = '', type = '', comment }) => ({ name, type, comment }));
  return {
    database: dbName,
    name: tableName,
    location: sd.location ?? '',
    inputFormat: sd.inputFormat ?? '',
    outputFormat: sd.outputFormat ?? '',
    serde: sd.serdeInfo?.serializationLib ?? '',
    serdeParameters: sd.serdeInfo?.parameters ?? {},
    columns: columnsOf(sd.cols),
    partitionKeys: columnsOf(partitionKeys),
    parameters,
  };
}
