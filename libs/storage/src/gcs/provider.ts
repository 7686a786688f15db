import { ObjectStorage } from '../object-store/object-storage.ts';
import { hadoopSettingsOf, type StorageProvider } from '../provider.ts';
import type { StorageSettings } from '../settings.ts';
import { joinPath } from '../storage.ts';
import { parseBucketUrl } from '../url.ts';
import { GcsStore } from './gcs-store.ts';
import { parseServiceAccountKey } from './service-account.ts';

const FILE_SYSTEM = 'com.google.cloud.hadoop.fs.gcs.GoogleHadoopFileSystem';

const parse = (url: string) => parseBucketUrl(url, 'GCS', 'gs');

/** Google Cloud Storage. */
export const gcsProvider: StorageProvider = {
  name: 'GCS',
  schemes: ['gs'],
  isLocal: false,
  locks: ['storage'],
  fields: [
    {
      name: 'serviceAccountKey',
      label: 'Service account key',
      hint: "The JSON of its key file. Without one, the server's own Google identity is used.",
      type: 'secret',
    },
    {
      name: 'billingProject',
      label: 'Billing project',
      hint: 'The project that pays for requests to a bucket with Requester Pays.',
      type: 'text',
      variable: 'LAKETENDER_GCS_BILLING_PROJECT',
    },
    {
      name: 'endpoint',
      label: 'Endpoint',
      hint: 'The URL of a private endpoint or an emulator.',
      type: 'urls',
      variable: 'STORAGE_EMULATOR_HOST',
    },
  ],
  checkSettings({ serviceAccountKey }) {
    if (serviceAccountKey) parseServiceAccountKey(serviceAccountKey);
  },
  normalize(url) {
    const { bucket, prefix } = parse(url);
    return joinPath(`gs://${bucket}`, prefix);
  },
  open(location, settings) {
    const { bucket, prefix } = parse(location);
    return new ObjectStorage(new GcsStore(bucket, settings), prefix);
  },
  failureDomainOf: (location) => `The bucket ${parse(location).bucket} of GCS`,
  hadoop: {
    urlOf: (location) => location,
    spellingsOf: (location) => [location],
    locationsOf: () => [],
    settings: (_, settings) => Promise.resolve(hadoopSettings(settings)),
    classes: { [FILE_SYSTEM]: "GCS needs Google's gcs-connector jar: give it with --spark-jar." },
  },
};

/** Only version 2 of the connector takes a key from settings. A later one uses Spark's own identity. */
function hadoopSettings({
  serviceAccountKey,
  billingProject,
  endpoint,
}: StorageSettings): Record<string, string> {
  const key = serviceAccountKey ? parseServiceAccountKey(serviceAccountKey) : undefined;
  return hadoopSettingsOf('fs.gs.', {
    impl: FILE_SYSTEM,
    'storage.root.url': endpoint,
    'auth.service.account.email': key?.client_email,
    'auth.service.account.private.key.id': key?.private_key_id,
    'auth.service.account.private.key': key?.private_key,
    'requester.pays.mode': billingProject && 'ENABLED',
    'requester.pays.project.id': billingProject,
  });
}
