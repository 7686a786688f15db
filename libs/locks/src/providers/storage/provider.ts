import { PROVIDER_PACKAGE, PROVIDER_SETTING } from '../../hudi-settings.ts';
import type { LockProvider } from '../../provider.ts';
import { LEASE_FILE, schema } from './spec.ts';

/** Hudi's `StorageBasedLockProvider`: a lease in the table, on an object store. */
export const storageLock: LockProvider<typeof schema> = {
  name: 'storage',
  schema,
  url: null,
  form: {
    label: 'Storage lock',
    hint: "For writers that use Hudi's StorageBasedLockProvider, on S3, GCS or Azure.",
    fields: [],
  },
  file: {
    path: LEASE_FILE,
    refusalOn: () =>
      'Hudi offers its storage lock only on S3, GCS and Azure, so it would exclude no writer of this table. ' +
      'Declare the lock that they use, or none if there are no writers.',
  },
  writers: {
    settings: () => ({ [PROVIDER_SETTING]: `${PROVIDER_PACKAGE}.StorageBasedLockProvider` }),
    notes: () => [
      "The storage lock needs Hudi 1.0.2 or later on S3, 1.1 on GCS and 1.2 on Azure, and Hudi's bundle for that cloud on the writers' class path. On 1.0.2 it keeps us out, but not a second writer.",
    ],
    check: () => [],
    waitsInAttempt: true,
    isDeletedOnTimeout: false,
  },
  serversOf: () => [],
  load: () => import('#node/providers/storage/open'),
};
