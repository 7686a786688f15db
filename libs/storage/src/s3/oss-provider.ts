import { RefusedError } from '@laketender/common/errors';
import { ObjectStorage } from '../object-store/object-storage.ts';
import { hadoopSettingsOf, type StorageProvider } from '../provider.ts';
import { requireTogether, type SettingsReader, type StorageSettings } from '../settings.ts';
import { joinPath } from '../storage.ts';
import { parseBucketUrl } from '../url.ts';
import { S3Store } from './s3-store.ts';

const FILE_SYSTEM = 'org.apache.hadoop.fs.aliyun.oss.AliyunOSSFileSystem';

const parse = (url: string) => parseBucketUrl(url, 'OSS', 'oss');

/**
 * Alibaba Cloud's OSS, through its S3 interface. It can refuse to overwrite an object, but cannot make a write
 * depend on a version, so no lease can be kept there.
 */
export const ossProvider: StorageProvider = {
  name: 'OSS',
  schemes: ['oss'],
  isLocal: false,
  locks: [],
  fields: [
    {
      name: 'endpoint',
      label: 'Endpoint',
      hint: "The region's URL, such as https://oss-cn-hangzhou.aliyuncs.com.",
      type: 'urls',
      variable: 'OSS_ENDPOINT',
    },
    {
      name: 'accessKeyId',
      label: 'AccessKey ID',
      hint: 'Of a RAM user.',
      type: 'text',
      variable: 'OSS_ACCESS_KEY_ID',
    },
    {
      name: 'secretAccessKey',
      label: 'AccessKey secret',
      hint: 'The secret of that key.',
      type: 'secret',
      variable: 'OSS_ACCESS_KEY_SECRET',
    },
    {
      name: 'sessionToken',
      label: 'Security token',
      hint: 'Only for a temporary key.',
      type: 'secret',
      variable: 'OSS_SESSION_TOKEN',
    },
  ],
  checkSettings,
  normalize(url) {
    const { bucket, prefix } = parse(url);
    return joinPath(`oss://${bucket}`, prefix);
  },
  open(location, read) {
    const { bucket, prefix } = parse(location);
    // Without these fields, the SDK would send the server's AWS identity, and send it to AWS.
    const settings: SettingsReader = () => read().then(checkSettings);
    return new ObjectStorage(new S3Store(bucket, { settings, dialect: 'oss' }), prefix);
  },
  failureDomainOf: (location) => `The bucket ${parse(location).bucket} of OSS`,
  hadoop: {
    urlOf: (location) => location,
    spellingsOf: (location) => [location],
    locationsOf: () => [],
    settings: (_, { endpoint, accessKeyId, secretAccessKey, sessionToken }) =>
      Promise.resolve(
        hadoopSettingsOf('fs.oss.', {
          impl: FILE_SYSTEM,
          endpoint,
          accessKeyId,
          accessKeySecret: secretAccessKey,
          securityToken: sessionToken,
        }),
      ),
    classes: {
      [FILE_SYSTEM]:
        "OSS needs the hadoop-aliyun jar that fits Spark's Hadoop, and its SDK: give them with --spark-jar.",
    },
  },
};

function checkSettings(settings: StorageSettings): StorageSettings {
  const needed = ['endpoint', 'accessKeyId', 'secretAccessKey'];
  if (!needed.some((name) => settings[name])) {
    throw new RefusedError(
      "OSS needs an endpoint and a key. Give them in the storage's settings, or in OSS_ENDPOINT, " +
        'OSS_ACCESS_KEY_ID and OSS_ACCESS_KEY_SECRET.',
    );
  }
  requireTogether(settings, needed);
  return settings;
}
