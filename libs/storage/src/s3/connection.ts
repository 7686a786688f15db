import type { S3, S3ClientConfig } from '@aws-sdk/client-s3';
import { awsClientSettings, defaultRegionOf } from '../aws/client-settings.ts';
import { awsCredentialsOf } from '../aws/credentials.ts';
import { oncePerSettings, originOf, type StorageSettings } from '../settings.ts';
import { StoreClock } from '../store-clock.ts';
import { statusOf } from './failure.ts';

export interface Connection {
  client: S3;
  clock: StoreClock;
}

/** Alibaba's OSS has an S3 interface with conditions of its own. */
type Dialect = 's3' | 'oss';

export interface ConnectionOptions {
  dialect?: Dialect;
  /** Client settings that override all others. */
  client?: S3ClientConfig;
}

export const REQUEST_PAYER = 'x-amz-request-payer';

const connectionsOf = oncePerSettings(() => new Map<string, Promise<Connection>>());

/**
 * Returns one client for all tables that have the same bucket and settings, so that they share sockets and
 * the region. The SDK is loaded on first use.
 */
export function connect(
  bucket: string,
  settings: StorageSettings,
  options: ConnectionOptions,
): Promise<Connection> {
  if (options.client) return openConnection(settings, options);
  const variables = Object.entries(process.env).filter(([name]) => name.startsWith('AWS_'));
  const shared = connectionsOf(settings);
  const key = JSON.stringify([bucket, options.dialect, variables]);
  const connection = shared.get(key) ?? openConnection(settings, options);
  shared.set(key, connection);
  return connection;
}

async function openConnection(
  settings: StorageSettings,
  { dialect = 's3', client: overrides = {} }: ConnectionOptions,
): Promise<Connection> {
  const credentials = await awsCredentialsOf(settings);
  const { S3 } = await import('@aws-sdk/client-s3');
  const { AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_S3 } = process.env;
  const given = typeof overrides.region === 'function' ? await overrides.region() : overrides.region;
  const location = { region: given ?? settings.region ?? (await defaultRegionOf(new S3({}))) };
  const endpoint = overrides.endpoint ?? settings.endpoint ?? (AWS_ENDPOINT_URL_S3 || AWS_ENDPOINT_URL);
  const client = new S3({
    ...awsClientSettings(settings.endpoint),
    credentials,
    // OSS serves only addresses with the bucket in the host.
    forcePathStyle: Boolean(endpoint) && dialect === 's3',
    // Each body's SHA-256 is signed anyway, and not every store knows the SDK's further checksums.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    ...overrides,
    region: () => Promise.resolve(location.region),
  });
  followRegion(client, location);
  addHeaders(client, settings, dialect);
  markErrors(client, await originOf(settings));
  return { client, clock: followClock(client) };
}

/** Notes on each error where the client's credentials come from, for its message. */
function markErrors(client: S3, credentialsOrigin: string | undefined): void {
  client.middlewareStack.add(
    (next) => (request) =>
      next(request).catch((error: Error) => Promise.reject(Object.assign(error, { credentialsOrigin }))),
    { step: 'initialize' },
  );
}

/** Adds what the settings ask of every request, and of every new object. */
function addHeaders(client: S3, { requesterPays, kmsKeyId }: StorageSettings, dialect: Dialect): void {
  client.middlewareStack.add(
    (next, { commandName = '' }) =>
      (call) => {
        const { headers } = call.request as { headers: Record<string, string> };
        if (requesterPays === 'true') headers[REQUEST_PAYER] = 'requester';
        if (kmsKeyId && /^(PutObject|CreateMultipartUpload)Command$/.test(commandName)) {
          headers['x-amz-server-side-encryption'] = 'aws:kms';
          headers['x-amz-server-side-encryption-aws-kms-key-id'] = kmsKeyId;
        }
        if (dialect === 'oss' && headers['if-none-match'] === '*') {
          delete headers['if-none-match'];
          headers['x-oss-forbid-overwrite'] = 'true';
        }
        return next(call);
      },
    { step: 'build' },
  );
}

/**
 * Moves the client to the region that the store names for its bucket. The SDK's own `followRegionRedirects`
 * is redirected anew at each request, and fails when two are redirected at once.
 */
function followRegion(client: S3, location: { region: string }): void {
  client.middlewareStack.add(
    (next) => async (request) => {
      const tried = location.region;
      try {
        return await next(request);
      } catch (error) {
        const named = regionNamedIn(error);
        if (named === undefined || named === tried) throw error;
        location.region = named;
        return next(request);
      }
    },
    { step: 'initialize', priority: 'high' },
  );
}

function regionNamedIn(error: unknown): string | undefined {
  const { $response, Region } = error as {
    $response?: { headers?: Record<string, string> };
    Region?: string;
  };
  const region = $response?.headers?.['x-amz-bucket-region'] ?? Region;
  // The region becomes a part of the host's name.
  const isRedirect = [301, 307, 400].includes(statusOf(error) ?? 0) && /^[a-z0-9-]+$/i.test(region ?? '');
  return isRedirect ? region : undefined;
}

function followClock(client: S3): StoreClock {
  const clock = new StoreClock();
  client.middlewareStack.add(
    (next) => async (request) => {
      const result = await next(request);
      clock.record((result.response as { headers: Record<string, string> }).headers.date);
      return result;
    },
    { step: 'deserialize', priority: 'low' },
  );
  return clock;
}
