import { describe } from 'vitest';
import { sharedCluster } from '../../../../testing/hadoop/test-cluster.ts';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { azuriteForThisFile } from '../../../../testing/storage/azurite.ts';
import { fakeGcsForThisFile } from '../../../../testing/storage/fake-gcs.ts';
import { Minio } from '../../../../testing/storage/minio.ts';
import { storeContract } from '../store-contract.ts';

describe('on HDFS', () => storeContract('HDFS', sharedCluster()));
describe('on Azure', () => storeContract('Azure', azuriteForThisFile()));
describe.runIf(IS_LONG)('on S3', () => storeContract('S3', Minio.forThisFile()));
describe.runIf(IS_LONG)('on GCS', () => storeContract('GCS', fakeGcsForThisFile()));
