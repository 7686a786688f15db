import { azureProvider } from './azure/provider.ts';
import { gcsProvider } from './gcs/provider.ts';
import { hdfsProvider } from './hdfs/provider.ts';
import { localProvider } from './local/provider.ts';
import type { StorageProvider } from './provider.ts';
import { ossProvider } from './s3/oss-provider.ts';
import { s3Provider } from './s3/provider.ts';

/** Every storage. docs/contributing/adding-a-storage.md says how to add one. */
export const STORAGE_PROVIDERS: readonly StorageProvider[] = [
  localProvider,
  s3Provider,
  hdfsProvider,
  gcsProvider,
  azureProvider,
  ossProvider,
];
