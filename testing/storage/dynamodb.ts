import { once } from 'node:events';
import { createRequire } from 'node:module';
import { DynamoDB, waitUntilTableExists } from '@aws-sdk/client-dynamodb';
import { afterAll, beforeAll } from 'vitest';
import { JavaServer } from '../sources/java-server.ts';
import { useTestAwsEnvironment } from './aws-environment.ts';
import { npmPackage } from './installed.ts';

export const LOCK_TABLE = 'hudi_locks';

/** dynalite on loopback, with the table that Hudi makes, for this file's tests. This process and its children reach it. */
export function dynamoDbForThisFile(): { port: number } {
  const address = { port: 0 };
  let server;
  beforeAll(async () => {
    server = createRequire(import.meta.url)(npmPackage('dynalite', '4.0.0'))({ createTableMs: 0 });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    address.port = server.address().port;
    useTestAwsEnvironment({ AWS_ENDPOINT_URL_DYNAMODB: `http://127.0.0.1:${address.port}` });
    const client = new DynamoDB({ region: 'us-east-1' });
    await client.createTable({
      TableName: LOCK_TABLE,
      KeySchema: [{ AttributeName: 'key', KeyType: 'HASH' }],
      AttributeDefinitions: [{ AttributeName: 'key', AttributeType: 'S' }],
      BillingMode: 'PAY_PER_REQUEST',
    });
    await waitUntilTableExists({ client, maxWaitTime: 60, minDelay: 0.01 }, { TableName: LOCK_TABLE });
  });
  afterAll(() => void server?.closeAllConnections());
  return address;
}

/** Amazon's own lock client, set up as Hudi sets it up. */
export class AmazonLockClient extends JavaServer {
  start(dynamoDbPort: number): Promise<void> {
    const artifacts = ['com.amazonaws:dynamodb-lock-client:1.2.0'];
    return this.launch('../storage/LockClient', artifacts, [`http://127.0.0.1:${dynamoDbPort}`, LOCK_TABLE]);
  }

  /** Rejects if the lock is not granted within the holder's lease and `waitMs` more. */
  acquire(key: string, { leaseMs = 60_000, waitMs = 60_000, heartbeats = true } = {}): Promise<void> {
    return this.order('acquire', { key, leaseMs, waitMs, heartbeats });
  }

  /** Rejects if the lock is no longer this client's. */
  release(key: string): Promise<void> {
    return this.order('release', { key });
  }
}
