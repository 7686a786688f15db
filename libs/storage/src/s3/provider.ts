import { AWS_CREDENTIAL_FIELDS, checkAwsCredentials, ROLE_SESSION_NAME } from '../aws/credentials.ts';
import { ObjectStorage } from '../object-store/object-storage.ts';
import { hadoopSettingsOf, type StorageProvider } from '../provider.ts';
import type { StorageSettings } from '../settings.ts';
import { joinPath } from '../storage.ts';
import { parseBucketUrl } from '../url.ts';
import { S3Store } from './s3-store.ts';

const S3A = 'org.apache.hadoop.fs.s3a';

const parse = (url: string) => parseBucketUrl(url, 'S3', 's3');

/** Amazon S3, or a compatible store. */
export const s3Provider: StorageProvider = {
  name: 'S3',
  schemes: ['s3', 's3a'],
  isLocal: false,
  locks: ['storage'],
  fields: [
    ...AWS_CREDENTIAL_FIELDS,
    { name: 'region', label: 'Region', hint: 'A bucket elsewhere is found by its redirect.', type: 'text' },
    { name: 'endpoint', label: 'Endpoint', hint: 'The URL of a compatible store.', type: 'urls' },
    {
      name: 'kmsKeyId',
      label: 'KMS key',
      hint: "Encrypts new objects with SSE-KMS under this key, in place of the bucket's default.",
      type: 'text',
      variable: 'LAKETENDER_S3_KMS_KEY_ID',
    },
    {
      name: 'requesterPays',
      label: 'Requester pays',
      hint: 'Accepts the charges for requests to a bucket that asks for that.',
      type: 'switch',
      variable: 'LAKETENDER_S3_REQUESTER_PAYS',
    },
  ],
  checkSettings: checkAwsCredentials,
  normalize(url) {
    const { bucket, prefix } = parse(url);
    return joinPath(`s3://${bucket}`, prefix);
  },
  open(location, settings) {
    const { bucket, prefix } = parse(location);
    return new ObjectStorage(new S3Store(bucket, { settings }), prefix);
  },
  failureDomainOf: (location) => `The bucket ${parse(location).bucket}`,
  hadoop: {
    urlOf: (location) => location.replace(/^s3:/, 's3a:'),
    spellingsOf: (location) => [location],
    locationsOf: (basePath) => (/^s3n:/i.test(basePath) ? [basePath.replace(/^s3n:/i, 's3:')] : []),
    settings: (location, settings) => Promise.resolve(hadoopSettings(parse(location).bucket, settings)),
    classes: {
      [`${S3A}.S3AFileSystem`]:
        "S3 needs the hadoop-aws jar that fits Spark's Hadoop, and its AWS SDK: give them with --spark-jar.",
    },
  },
};

/**
 * Spark passes the credentials in the AWS environment variables on to Hadoop, but not the endpoint. A prefix's
 * settings are given for its bucket alone, so that Spark reaches its own jars and logs as before.
 */
function hadoopSettings(bucket: string, settings: StorageSettings): Record<string, string> {
  const ambientEndpoint = process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL;
  const { endpoint, region, kmsKeyId, requesterPays } = settings;
  return {
    // A plan can spell its paths with s3://.
    'fs.s3.impl': `${S3A}.S3AFileSystem`,
    ...hadoopSettingsOf('fs.s3a.', addressOf(ambientEndpoint, process.env.AWS_REGION)),
    ...hadoopSettingsOf(`fs.s3a.bucket.${bucket}.`, {
      ...addressOf(endpoint, region),
      ...identityOf(settings),
      'server-side-encryption-algorithm': kmsKeyId && 'SSE-KMS',
      'server-side-encryption.key': kmsKeyId,
      'requester.pays.enabled': requesterPays,
    }),
  };
}

function addressOf(endpoint: string | undefined, region: string | undefined): StorageSettings {
  return { endpoint, 'path.style.access': endpoint && 'true', 'endpoint.region': region };
}

function identityOf({
  accessKeyId,
  secretAccessKey,
  sessionToken,
  roleArn,
  externalId,
}: StorageSettings): StorageSettings {
  const keyProvider = accessKeyId && `${S3A}.${sessionToken ? 'Temporary' : 'Simple'}AWSCredentialsProvider`;
  const key = { 'access.key': accessKeyId, 'secret.key': secretAccessKey, 'session.token': sessionToken };
  if (!roleArn) return { ...key, 'aws.credentials.provider': keyProvider };
  return {
    ...key,
    'aws.credentials.provider': `${S3A}.auth.AssumedRoleCredentialProvider`,
    'assumed.role.credentials.provider':
      keyProvider ?? 'com.amazonaws.auth.DefaultAWSCredentialsProviderChain',
    'assumed.role.arn': roleArn,
    'assumed.role.external.id': externalId,
    'assumed.role.session.name': ROLE_SESSION_NAME,
  };
}
