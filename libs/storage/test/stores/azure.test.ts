import { BlobServiceClient, StorageSharedKeyCredential } from '@azure/storage-blob';
import { expect, it } from 'vitest';
import { azuriteForThisFile } from '../../../../testing/storage/azurite.ts';
import { openStorage, openWritableStorage } from '../../src/open-storage.ts';
import { remoteContract } from '../remote-contract.ts';
import { bytes } from '../storage-contract.ts';

const azurite = azuriteForThisFile();

// Azure's rules for names exclude control characters.
remoteContract(azurite, { takesControlCharacters: false });

it("takes Hadoop's blobs for folders, and makes its own folders so", async () => {
  const { AZURE_STORAGE_SERVICE_ENDPOINT: endpoint, AZURE_STORAGE_KEY: key } = process.env;
  const container = new BlobServiceClient(
    endpoint,
    new StorageSharedKeyCredential('account', key),
  ).getContainerClient('lake');
  const storage = openWritableStorage('wasb://lake@account.blob.core.windows.net/folders');
  for (const name of ['folders/full', 'folders/empty'])
    await container.getBlockBlobClient(name).upload('', 0, { metadata: { hdi_isfolder: 'true' } });
  await storage.write('full/file', bytes('abc'));

  await storage.makeFolder('ours');

  const entries = (await storage.list('')).map(({ name, isFolder }) => [name, isFolder]);
  expect(entries.sort()).toEqual([
    ['empty', true],
    ['full', true],
    ['ours', true],
  ]);
  expect((await container.getBlobClient('folders/ours').getProperties()).metadata).toEqual({
    hdi_isfolder: 'true',
  });
  await expect(storage.read('empty')).rejects.toMatchObject({ code: 'ENOENT' });
});

it('names a wrong key and a missing container', async () => {
  const endpoint = process.env.AZURE_STORAGE_SERVICE_ENDPOINT;
  const wronglyKeyed = openStorage(azurite.newLocation(), { endpoint, accountKey: btoa('wrong') });

  await expect(wronglyKeyed.read('file')).rejects.toThrow(
    "access is denied (AuthorizationFailure). Check the account's key",
  );
  await expect(openStorage('abfs://other@account.dfs.core.windows.net/t').stat('file')).rejects.toThrow(
    'the container does not exist',
  );
});
