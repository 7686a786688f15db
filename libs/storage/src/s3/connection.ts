import type { S3, S3ClientConfig } from '@aws-sdk/client-s3';
import { messageOf } from '@laketender/common/errors';
import { statusOf } from './failure.ts';

export interface Connection {
  client: S3;
  /** The store's time, estimated from its last response. The estimate can be behind, but is never ahead. */
  now(): number;
}

export interface Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string | undefined;
}

/** The time that a request waits for a socket counts against its connection timeout. */
const AGENT = { maxSockets: 256 };

const shared = new Map<string, Promise<Connection>>();

/**
 * Returns one client for all tables that have the same bucket and credentials, so that they share sockets and
 * the region. The SDK is loaded on first use.
 */
export function connect(
  bucket: string,
  credentials: Credentials | undefined,
  overrides: S3ClientConfig | undefined,
): Promise<Connection> {
  if (overrides) return openConnection({ credentials, ...overrides });
  // We pin the SDK's version, so its notice about later ones is nothing that an operator can act on.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const settings = JSON.stringify([
    bucket,
    credentials,
    Object.entries(process.env).filter(([name]) => name.startsWith('AWS_')),
  ]);
  const connection =
    shared.get(settings) ?? openConnection({ credentials: credentials && { ...credentials } });
  shared.set(settings, connection);
  return connection;
}

async function openConnection(overrides: S3ClientConfig): Promise<Connection> {
  const { S3 } = await import('@aws-sdk/client-s3');
  const { AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_S3, AWS_MAX_ATTEMPTS } = process.env;
  const given = typeof overrides.region === 'function' ? await overrides.region() : overrides.region;
  const location = { region: given ?? (await regionOf(new S3({}))) };
  const client = new S3({
    forcePathStyle: Boolean(overrides.endpoint ?? (AWS_ENDPOINT_URL_S3 || AWS_ENDPOINT_URL)),
    ...(!AWS_MAX_ATTEMPTS && { maxAttempts: 6 }),
    // Each body's SHA-256 is signed anyway, and not every store knows the SDK's further checksums.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 60_000, httpAgent: AGENT, httpsAgent: AGENT },
    ...overrides,
    region: () => Promise.resolve(location.region),
  });
  followRegion(client, location);
  return { client, now: followClock(client) };
}

/**
 * Returns the configured region, or `us-east-1` if there is none. S3-compatible stores seldom have a region,
 * and AWS redirects a request that names the wrong one.
 */
async function regionOf(unconfigured: S3): Promise<string> {
  try {
    return await unconfigured.config.region();
  } catch (error) {
    if (messageOf(error) === 'Region is missing') return 'us-east-1';
    throw error;
  }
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

function followClock(client: S3): () => number {
  let offset = Date.now() - performance.now();
  client.middlewareStack.add(
    (next) => async (request) => {
      const result = await next(request);
      const date = Date.parse((result.response as { headers: Record<string, string> }).headers.date ?? '');
      if (!Number.isNaN(date)) offset = date - performance.now();
      return result;
    },
    { step: 'deserialize', priority: 'low' },
  );
  return () => offset + performance.now();
}
