import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { BlobServiceClient, StorageSharedKeyCredential } from '@azure/storage-blob';
import { AzureStore } from '@laketender/storage/azure/azure-store';
import { parseAzureUrl } from '@laketender/storage/azure/url';
import { ObjectStorage } from '@laketender/storage/object-store/object-storage';
import { afterAll, beforeAll } from 'vitest';
import { freePort } from '../service/free-port.ts';
import { Program } from '../service/program.ts';
import { npmPackage } from './installed.ts';
import type { TestStore } from './test-store.ts';

const ACCOUNT = 'account';
const KEY = Buffer.from('a key for tests').toString('base64');

/** Microsoft's emulator of the Blob service, on loopback, for this file's tests. This process reaches it by its variables. */
export function azuriteForThisFile(): TestStore {
  let program: Program;
  const settingsAt = (port: number) => ({ accountKey: KEY, endpoint: `http://127.0.0.1:${port}/${ACCOUNT}` });
  const store: TestStore = {
    port: 0,
    lock: { provider: 'storage' },
    newLocation: () => `abfss://lake@${ACCOUNT}.dfs.core.windows.net/${randomUUID()}/table`,
    openVia(port, location) {
      const url = parseAzureUrl(location);
      const settings = settingsAt(port);
      return new ObjectStorage(new AzureStore(url, async () => settings, 3), url.prefix);
    },
    takesEffect: ({ url }) => url.includes('sig='),
  };
  beforeAll(async () => {
    store.port = await freePort();
    const main = join(npmPackage('azurite', '3.35.0'), 'dist/src/blob/main.js');
    const flags = ['--inMemoryPersistence', '--silent', '--skipApiVersionCheck', '--disableTelemetry'];
    program = new Program(
      process.execPath,
      [main, '--blobHost', '127.0.0.1', '--blobPort', String(store.port), ...flags],
      {
        env: { AZURITE_ACCOUNTS: `${ACCOUNT}:${KEY}` },
      },
    );
    await program.prints(/successfully listens/);
    const { endpoint } = settingsAt(store.port);
    Object.assign(process.env, { AZURE_STORAGE_KEY: KEY, AZURE_STORAGE_SERVICE_ENDPOINT: endpoint });
    await new BlobServiceClient(endpoint, new StorageSharedKeyCredential(ACCOUNT, KEY)).createContainer(
      'lake',
    );
  });
  afterAll(() => program?.dispose());
  return store;
}
