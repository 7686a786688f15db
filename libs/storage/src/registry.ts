import { localProvider } from './local/provider.ts';
import type { StorageProvider } from './provider.ts';
import { s3Provider } from './s3/provider.ts';

/** Every storage. docs/contributing/adding-a-storage.md says how to add one. */
export const STORAGE_PROVIDERS: readonly StorageProvider[] = [localProvider, s3Provider];
