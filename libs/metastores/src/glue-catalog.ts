import type { Column as GlueColumn, Glue, PartitionError, Table } from '@aws-sdk/client-glue';
import { LaketenderError, messageOf } from '@laketender/common/errors';
import type { GlueSettings } from '@laketender/contracts/metastores';
import { awsClientSettings, defaultRegionOf } from '@laketender/storage/aws/client-settings';
import { awsCredentialsOf } from '@laketender/storage/aws/credentials';
import { storageProviderOf } from '@laketender/storage/location';
import type { StorageSettings } from '@laketender/storage/settings';
import { batchesOf } from './batches.ts';
import type { Column, Entry, EntryChange, Metastore, Partition } from './metastore.ts';

const MAX_ADDED_AT_ONCE = 100;
const MAX_DROPPED_AT_ONCE = 25;
const MAX_ATTEMPTS = 10;
const MISSING = 'EntityNotFoundException';
const TAKEN = 'AlreadyExistsException';

/** The AWS Glue Data Catalog. The SDK slows its requests down when Glue throttles them. */
export class GlueCatalog implements Metastore {
  private client: Promise<Glue> | undefined;
  private opened: Glue | undefined;

  constructor(private readonly settings: GlueSettings) {}

  /** Athena reads no `s3a://` URL. */
  spell(location: string): string {
    return storageProviderOf(location).hadoop.urlOf(location).replace(/^s3a:/, 's3:');
  }

  async databases(): Promise<string[]> {
    const names: string[] = [];
    for await (const page of this.pages('GetDatabases', (glue, NextToken) =>
      glue.getDatabases({ ...this.catalog, NextToken }),
    ))
      names.push(...(page.DatabaseList ?? []).flatMap(({ Name }) => Name ?? []));
    return names;
  }

  async *entriesIn(DatabaseName: string): AsyncIterable<Entry> {
    for await (const page of this.pages('GetTables', (glue, NextToken) =>
      glue.getTables({ ...this.catalog, DatabaseName, NextToken }),
    ))
      yield* (page.TableList ?? []).map((table) => entryOf(DatabaseName, table));
  }

  async find(database: string, name: string): Promise<Entry | undefined> {
    const found = await this.request('GetTable', (glue) =>
      unless(MISSING, glue.getTable({ ...this.catalog, DatabaseName: database, Name: name })),
    );
    return found?.Table && entryOf(database, found.Table);
  }

  async create(entry: Entry): Promise<void> {
    const { catalog } = this;
    const { database: DatabaseName } = entry;
    if (
      !(await this.request('GetDatabase', (glue) =>
        unless(MISSING, glue.getDatabase({ ...catalog, Name: DatabaseName })),
      ))
    )
      await this.request('CreateDatabase', (glue) =>
        unless(TAKEN, glue.createDatabase({ ...catalog, DatabaseInput: { Name: DatabaseName } })),
      );
    const TableInput = {
      Name: entry.name,
      TableType: 'EXTERNAL_TABLE',
      Parameters: entry.parameters,
      PartitionKeys: entry.partitionKeys.map(toGlue),
      StorageDescriptor: {
        Columns: entry.columns.map(toGlue),
        Location: entry.location,
        InputFormat: entry.inputFormat,
        OutputFormat: entry.outputFormat,
        SerdeInfo: { SerializationLibrary: entry.serde, Parameters: entry.serdeParameters },
      },
    };
    await this.request('CreateTable', (glue) =>
      unless(TAKEN, glue.createTable({ ...catalog, DatabaseName, TableInput })),
    );
  }

  async alter(entry: Entry, changeOf: (current: Entry) => EntryChange | undefined): Promise<void> {
    const table = await this.tableOf(entry);
    const change = changeOf(entryOf(entry.database, table));
    if (!change) return;
    const {
      Name,
      Description,
      Owner,
      Retention,
      PartitionKeys,
      TableType,
      StorageDescriptor: stored,
      VersionId,
    } = table;
    const keepingParameters = (column: Column): GlueColumn => ({
      ...stored?.Columns?.find((each) => each.Name === column.name),
      ...toGlue(column),
    });
    const StorageDescriptor = {
      ...stored,
      Columns: change.columns?.map(keepingParameters) ?? stored?.Columns,
    };
    const TableInput = {
      Name,
      Description,
      Owner,
      Retention,
      PartitionKeys,
      TableType,
      StorageDescriptor,
      Parameters: change.parameters,
    };
    // Glue limits how many versions of a table it keeps, so a sync that changes no column keeps none.
    const update = {
      ...this.catalog,
      DatabaseName: entry.database,
      TableInput,
      VersionId,
      SkipArchive: !change.columns,
    };
    await this.request('UpdateTable', (glue) => glue.updateTable(update));
  }

  async partitionsOf(entry: Entry): Promise<Partition[]> {
    const found: Partition[] = [];
    const query = { ...this.nameOf(entry), ExcludeColumnSchema: true, MaxResults: 1000 };
    for await (const { Partitions = [] } of this.pages('GetPartitions', (glue, NextToken) =>
      glue.getPartitions({ ...query, NextToken }),
    ))
      found.push(
        ...Partitions.map(({ Values = [], StorageDescriptor }) => ({
          values: Values,
          location: StorageDescriptor?.Location ?? '',
        })),
      );
    return found;
  }

  async addPartitions(entry: Entry, partitions: Partition[]): Promise<void> {
    const { StorageDescriptor } = await this.tableOf(entry);
    for (const batch of batchesOf(partitions, MAX_ADDED_AT_ONCE)) {
      const PartitionInputList = batch.map(({ values, location }) => ({
        Values: values,
        StorageDescriptor: { ...StorageDescriptor, Location: location },
      }));
      await this.request('BatchCreatePartition', async (glue) =>
        throwFirst(await glue.batchCreatePartition({ ...this.nameOf(entry), PartitionInputList }), TAKEN),
      );
    }
  }

  async dropPartitions(entry: Entry, partitions: Partition[]): Promise<void> {
    for (const batch of batchesOf(partitions, MAX_DROPPED_AT_ONCE)) {
      const PartitionsToDelete = batch.map(({ values }) => ({ Values: values }));
      await this.request('BatchDeletePartition', async (glue) =>
        throwFirst(await glue.batchDeletePartition({ ...this.nameOf(entry), PartitionsToDelete }), MISSING),
      );
    }
  }

  close(): void {
    this.opened?.destroy();
  }

  private get catalog(): { CatalogId: string | undefined } {
    return { CatalogId: this.settings.catalogId };
  }

  private nameOf({ database, name }: Entry): { DatabaseName: string; TableName: string } {
    return { ...this.catalog, DatabaseName: database, TableName: name };
  }

  private async tableOf({ database, name }: Entry): Promise<Table> {
    return (
      await this.request('GetTable', (glue) =>
        glue.getTable({ ...this.catalog, DatabaseName: database, Name: name }),
      )
    ).Table!;
  }

  private async *pages<Page extends { NextToken?: string | undefined }>(
    action: string,
    fetch: (glue: Glue, token: string | undefined) => Promise<Page>,
  ): AsyncIterable<Page> {
    let token: string | undefined;
    do {
      const page: Page = await this.request(action, (glue) => fetch(glue, token));
      yield page;
      token = page.NextToken;
    } while (token);
  }

  /** `action` is the permission that the request needs. */
  private async request<T>(action: string, send: (glue: Glue) => Promise<T>): Promise<T> {
    try {
      return await send((this.opened = await (this.client ??= connect(this.settings))));
    } catch (cause) {
      throw new LaketenderError(`Glue's ${action} failed: ${messageOf(cause) || String(cause)}`, { cause });
    }
  }
}

export function awsSettingsOf({
  accessKeyId,
  secretAccessKey,
  sessionToken,
  roleArn,
  externalId,
  region,
}: GlueSettings): StorageSettings {
  return {
    accessKeyId,
    secretAccessKey: secretAccessKey ?? undefined,
    sessionToken: sessionToken ?? undefined,
    roleArn,
    externalId,
    region,
  };
}

async function connect(settings: GlueSettings): Promise<Glue> {
  const credentials = await awsCredentialsOf(awsSettingsOf(settings));
  const { Glue } = await import('@aws-sdk/client-glue');
  const region = settings.region ?? (await defaultRegionOf(new Glue({})));
  return new Glue({
    ...awsClientSettings(settings.endpoint),
    credentials,
    region,
    retryMode: 'adaptive',
    maxAttempts: MAX_ATTEMPTS,
  });
}

function unless<T>(name: string, request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: Error) => (error.name === name ? undefined : Promise.reject(error)));
}

/** A batch succeeds as a request, and lists the partitions for which it failed. */
function throwFirst({ Errors = [] }: { Errors?: PartitionError[] | undefined }, harmless: string): void {
  const failed = Errors.find(({ ErrorDetail }) => ErrorDetail?.ErrorCode !== harmless);
  if (failed) throw new Error(`${failed.PartitionValues?.join('/')}: ${failed.ErrorDetail?.ErrorMessage}`);
}

function toGlue({ name, type, comment }: Column): GlueColumn {
  return { Name: name, Type: type, Comment: comment };
}

function entryOf(
  database: string,
  { Name = '', StorageDescriptor: stored = {}, PartitionKeys, Parameters = {} }: Table,
): Entry {
  const columnsOf = (columns: GlueColumn[] = []): Column[] =>
    columns.map(({ Name: name = '', Type: type = '', Comment: comment }) => ({ name, type, comment }));
  return {
    database,
    name: Name,
    location: stored.Location ?? '',
    inputFormat: stored.InputFormat ?? '',
    outputFormat: stored.OutputFormat ?? '',
    serde: stored.SerdeInfo?.SerializationLibrary ?? '',
    serdeParameters: stored.SerdeInfo?.Parameters ?? {},
    columns: columnsOf(stored.Columns),
    partitionKeys: columnsOf(PartitionKeys),
    parameters: Parameters,
  };
}
