import { randomUUID } from 'node:crypto';
import type { DynamoDB } from '@aws-sdk/client-dynamodb';
import { messageOf } from '@laketender/common/errors';
import { awsClientSettings, defaultRegionOf } from '@laketender/storage/aws/client-settings';
import { awsCredentialsOf } from '@laketender/storage/aws/credentials';
import { storageSettingsOf } from '@laketender/storage/open-storage';
import { oncePerSettings, type StorageSettings } from '@laketender/storage/settings';
import { LockError } from '../../lock.ts';
import type { DynamoDbLockSpec } from './spec.ts';

/** A lock's item, as Amazon's lock client keeps it. */
export interface LockItem {
  ownerName: string;
  /** Changes at each heartbeat. The lock is free once it has stayed the same for `leaseMs`. */
  version: string;
  leaseMs: number;
  isReleased: boolean;
}

const NO_SETTINGS: StorageSettings = {};
const clientsOf = oncePerSettings(() => new Map<string, Promise<DynamoDB>>());

/** The DynamoDB table that holds the locks. A table on S3 reaches it with the identity that its storage has. */
export class LockTable {
  constructor(
    private readonly spec: DynamoDbLockSpec,
    private readonly tableLocation: string,
  ) {}

  async read(key: string): Promise<LockItem | null> {
    const { Item } = await this.request((client) =>
      client.getItem({ ...this.itemAt(key), ConsistentRead: true }),
    );
    if (!Item) return null;
    const leaseMs = Number(Item.leaseDuration?.S);
    const version = Item.recordVersionNumber?.S;
    if (version === undefined || !(leaseMs >= 0))
      throw new LockError(`The item ${key} of the DynamoDB table ${this.spec.table} is not a lock.`);
    return { ownerName: Item.ownerName?.S ?? '', version, leaseMs, isReleased: 'isReleased' in Item };
  }

  /** Writes our item in place of `found`, or of no item. Returns false if the item has changed since. */
  async take(key: string, found: LockItem | null, ownerName: string, leaseMs: number): Promise<boolean> {
    const Item = {
      key: { S: key },
      ownerName: { S: ownerName },
      leaseDuration: { S: String(leaseMs) },
      recordVersionNumber: { S: randomUUID() },
    };
    const condition = found
      ? {
          ConditionExpression: 'recordVersionNumber = :version',
          ExpressionAttributeValues: { ':version': { S: found.version } },
        }
      : { ConditionExpression: 'attribute_not_exists(recordVersionNumber)' };
    return this.ifConditionHolds((client) =>
      client.putItem({ TableName: this.spec.table, Item, ...condition }),
    );
  }

  /** Starts the lease anew. Returns false if the item is no longer this owner's. */
  renew(key: string, ownerName: string): Promise<boolean> {
    return this.ifConditionHolds((client) =>
      client.updateItem({
        ...this.itemAt(key),
        UpdateExpression: 'SET recordVersionNumber = :version',
        ConditionExpression: 'ownerName = :owner',
        ExpressionAttributeValues: { ':owner': { S: ownerName }, ':version': { S: randomUUID() } },
      }),
    );
  }

  /** Leaves an item alone that is no longer this owner's. */
  async release(key: string, ownerName: string): Promise<void> {
    const condition = {
      ConditionExpression: 'ownerName = :owner',
      ExpressionAttributeValues: { ':owner': { S: ownerName } },
    };
    await this.ifConditionHolds((client) => client.deleteItem({ ...this.itemAt(key), ...condition }));
  }

  private itemAt(key: string): { TableName: string; Key: { key: { S: string } } } {
    return { TableName: this.spec.table, Key: { key: { S: key } } };
  }

  private ifConditionHolds(write: (client: DynamoDB) => Promise<unknown>): Promise<boolean> {
    return this.request((client) =>
      write(client).then(
        () => true,
        (error: Error) => (error.name === 'ConditionalCheckFailedException' ? false : Promise.reject(error)),
      ),
    );
  }

  private async request<T>(send: (client: DynamoDB) => Promise<T>): Promise<T> {
    const client = await this.client();
    try {
      return await send(client);
    } catch (cause) {
      const table = `The DynamoDB table ${this.spec.table} in ${await client.config.region()}`;
      // Creating the table would hide a wrong name or region, under which we would exclude no writer.
      const isMissing = cause instanceof Error && cause.name === 'ResourceNotFoundException';
      const fault = isMissing
        ? "does not exist. Check its name and region against the writers', which create it at their first commit."
        : `cannot be used: ${messageOf(cause) || String(cause)}`;
      throw new LockError(`${table} ${fault}`, { cause });
    }
  }

  private async client(): Promise<DynamoDB> {
    const settings = this.tableLocation.startsWith('s3:')
      ? await storageSettingsOf(this.tableLocation)
      : NO_SETTINGS;
    const clients = clientsOf(settings);
    const region = this.spec.region ?? settings.region;
    const key = JSON.stringify([
      region,
      Object.entries(process.env).filter(([name]) => name.startsWith('AWS_')),
    ]);
    if (!clients.has(key)) clients.set(key, connect(settings, region));
    return clients.get(key)!;
  }
}

async function connect(settings: StorageSettings, region: string | undefined): Promise<DynamoDB> {
  // The key of another maker's store is no identity on AWS.
  const credentials = await awsCredentialsOf(settings.endpoint ? NO_SETTINGS : settings);
  const { DynamoDB } = await import('@aws-sdk/client-dynamodb');
  return new DynamoDB({
    ...awsClientSettings(),
    credentials,
    region: region ?? (await defaultRegionOf(new DynamoDB({}))),
  });
}
