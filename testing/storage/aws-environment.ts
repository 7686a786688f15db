/** Gives this process and its children static AWS credentials. Nothing of the developer's own settings remains. */
export function useTestAwsEnvironment(variables: Record<string, string>): void {
  const isOurs = process.env.AWS_ACCESS_KEY_ID === 'testkey';
  for (const name of Object.keys(process.env))
    if (name.startsWith('AWS_') && !isOurs) delete process.env[name];
  Object.assign(process.env, {
    // A service that the test has not started is looked for at a closed port.
    AWS_ENDPOINT_URL: process.env.AWS_ENDPOINT_URL ?? 'http://127.0.0.1:1',
    AWS_ACCESS_KEY_ID: 'testkey',
    AWS_SECRET_ACCESS_KEY: 'testsecret',
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    ...variables,
  });
}
