import { RefusedError } from '@laketender/common/errors';
import { ObjectStorage } from '../object-store/object-storage.ts';
import type { StorageOptions, StorageProvider } from '../provider.ts';
import type { Credentials } from './connection.ts';
import { S3Store } from './s3-store.ts';
import { parseS3Url } from './url.ts';

const S3A_FILE_SYSTEM = 'org.apache.hadoop.fs.s3a.S3AFileSystem';

/** Amazon S3, or a compatible store. */
export const s3Provider: StorageProvider = {
  name: 'S3',
  schemes: ['s3', 's3a'],
  isLocal: false,
  locks: ['storage'],
  normalize(url) {
    const { bucket, prefix } = parseS3Url(url);
    return prefix === '' ? `s3://${bucket}` : `s3://${bucket}/${prefix}`;
  },
  open(location, options) {
    const { bucket, prefix } = parseS3Url(location);
    return new ObjectStorage(new S3Store(bucket, { credentials: credentialsIn(options) }), prefix);
  },
  failureDomainOf: (location) => `The bucket ${parseS3Url(location).bucket}`,
  hadoop: {
    urlOf: (location) => location.replace(/^s3:/, 's3a:'),
    spellingsOf: (location) => [location],
    locationsOf: (basePath) => (/^s3n:/i.test(basePath) ? [basePath.replace(/^s3n:/i, 's3:')] : []),
    settings: hadoopSettings,
    classes: {
      [S3A_FILE_SYSTEM]:
        "S3 needs the hadoop-aws jar that fits Spark's Hadoop, and its AWS SDK: give them with --spark-jar.",
    },
  },
};

function credentialsIn({ credentials }: StorageOptions): Credentials | undefined {
  if (!credentials) return undefined;
  const { accessKeyId, secretAccessKey, sessionToken } = credentials;
  if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, sessionToken };
  throw new RefusedError('Credentials for S3 need the fields accessKeyId and secretAccessKey.');
}

/** Spark passes the credentials in the AWS environment variables on to Hadoop, but not the endpoint. */
function hadoopSettings(): Record<string, string> {
  const endpoint = process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL;
  const region = process.env.AWS_REGION;
  return {
    // A plan can spell its paths with s3://.
    'fs.s3.impl': S3A_FILE_SYSTEM,
    ...(endpoint && { 'fs.s3a.endpoint': endpoint, 'fs.s3a.path.style.access': 'true' }),
    ...(region && { 'fs.s3a.endpoint.region': region }),
  };
}
