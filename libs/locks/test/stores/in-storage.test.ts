import { openWritableStorage } from '@laketender/storage/open-storage';
import { describe } from 'vitest';
import { sharedCluster } from '../../../../testing/hadoop/test-cluster.ts';
import { inLongForm } from '../../../../testing/proof/form.ts';
import { azuriteForThisFile } from '../../../../testing/storage/azurite.ts';
import { fakeGcsForThisFile } from '../../../../testing/storage/fake-gcs.ts';
import { lockContract } from '../lock-contract.ts';

describe.each([
  ['the file-system lock on HDFS', sharedCluster],
  ['the storage lock on Azure', azuriteForThisFile],
  ...inLongForm(['the storage lock on GCS', fakeGcsForThisFile]),
])('%s', (_, start) => {
  const store = start();

  lockContract(() => [store.lock, openWritableStorage(store.newLocation())]);
});
