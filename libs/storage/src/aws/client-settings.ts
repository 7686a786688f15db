import { guardedLookup } from '@laketender/common/address-guard';

/** The time that a request waits for a socket counts against its connection timeout. */
const AGENT = { maxSockets: 256 };

/** The timeouts and retries of each of our AWS clients. An `endpoint` that a user gave must not lead to a metadata address. */
export function awsClientSettings(endpoint?: string): {
  endpoint?: string;
  maxAttempts?: number;
  requestHandler: { connectionTimeout: number; socketTimeout: number; httpAgent: object; httpsAgent: object };
} {
  const agent = endpoint ? { ...AGENT, lookup: guardedLookup() } : AGENT;
  return {
    ...(endpoint && { endpoint }),
    ...(!process.env.AWS_MAX_ATTEMPTS && { maxAttempts: 6 }),
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 60_000, httpAgent: agent, httpsAgent: agent },
  };
}

/** Returns the region that the environment or the profile names, or `us-east-1`, as Hudi does. */
export async function defaultRegionOf(unconfigured: {
  config: { region: () => Promise<string> };
}): Promise<string> {
  try {
    return await unconfigured.config.region();
  } catch (error) {
    if (error instanceof Error && error.message === 'Region is missing') return 'us-east-1';
    throw error;
  }
}
