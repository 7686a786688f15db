import type { S3ClientConfig } from '@aws-sdk/client-s3';
import { RefusedError } from '@laketender/common/errors';
import { requireTogether, type SettingField, type StorageSettings } from '../settings.ts';

export type AwsCredentials = NonNullable<S3ClientConfig['credentials']>;

/** Who we are to AWS. S3, the DynamoDB lock and Glue all take these. */
export const AWS_CREDENTIAL_FIELDS: readonly SettingField[] = [
  {
    name: 'accessKeyId',
    label: 'Access key ID',
    hint: "Without a key, the server's own AWS identity is used.",
    type: 'text',
  },
  { name: 'secretAccessKey', label: 'Secret access key', hint: 'The secret of that key.', type: 'secret' },
  { name: 'sessionToken', label: 'Session token', hint: 'Only for a temporary key.', type: 'secret' },
  {
    name: 'roleArn',
    label: 'Role to assume',
    hint: "The ARN of a role, which is assumed with the key or with the server's identity.",
    type: 'text',
  },
  {
    name: 'externalId',
    label: 'External ID',
    hint: "If the role's trust policy asks for one.",
    type: 'text',
  },
];

export const ROLE_SESSION_NAME = 'laketender';

export function checkAwsCredentials(settings: StorageSettings): void {
  requireTogether(settings, ['accessKeyId', 'secretAccessKey']);
  const { accessKeyId, sessionToken, roleArn, externalId } = settings;
  if (sessionToken && !accessKeyId) throw new RefusedError('A sessionToken needs its accessKeyId.');
  if (externalId && !roleArn) throw new RefusedError('An externalId needs a roleArn.');
  if (roleArn && !/^arn:[\w-]+:iam::\w*:role\/\S+$/.test(roleArn))
    throw new RefusedError('roleArn is not of the form arn:aws:iam::ACCOUNT:role/NAME.');
}

/** Returns the credentials that settings name, or undefined for those that the SDK finds in the environment. */
export async function awsCredentialsOf(settings: StorageSettings): Promise<AwsCredentials | undefined> {
  // We pin the SDK's version, so its notice about later ones is nothing that an operator can act on.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const { accessKeyId, secretAccessKey, sessionToken, roleArn, externalId, region } = settings;
  const key = accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined;
  if (!roleArn) return key;
  const { fromTemporaryCredentials } = await import('@aws-sdk/credential-providers');
  // The SDK assumes the role again before its session ends.
  return fromTemporaryCredentials({
    params: { RoleArn: roleArn, ExternalId: externalId, RoleSessionName: ROLE_SESSION_NAME },
    masterCredentials: key,
    clientConfig: { region: region ?? process.env.AWS_REGION ?? 'us-east-1' },
  });
}
