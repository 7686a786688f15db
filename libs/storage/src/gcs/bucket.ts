import { errorCodeOf, isUnreachable, messageOf } from '@laketender/common/errors';
import { retry } from '@laketender/common/retry';
import { exchange, type HttpAnswer, type HttpRequest } from '../http-exchange.ts';
import { codedError } from '../object-store/errors.ts';
import { oncePerSettings, type SettingsReader, type StorageSettings } from '../settings.ts';
import { StoreClock } from '../store-clock.ts';
import { parseServiceAccountKey } from './service-account.ts';

export interface GcsRequest extends HttpRequest {
  /** The object's key. Without one, the request is to the bucket's collection of objects. */
  key?: string;
  /** Contents travel by other paths than metadata. */
  api?: 'upload' | 'download';
  query?: Record<string, string | undefined>;
  /** The statuses, besides those of success, that the caller handles. */
  accepts?: number[];
}

/** An object's metadata. A write changes its `generation`, and a change of its metadata its `metageneration`. */
export interface GcsObject {
  name: string;
  size: string;
  updated: string;
  generation: string;
  metageneration: string;
  metadata?: Record<string, string>;
}

const ENDPOINT = 'https://storage.googleapis.com';
const SCOPES = ['https://www.googleapis.com/auth/devstorage.full_control'];
/** GCS takes one write a second to an object, such as a lease, and answers 429 to more. */
export const RETRIES = { maxAttempts: 8, backoff: { firstMs: 100, maxMs: 4000 }, shouldRetry: isTransient };

const authorizerOf = oncePerSettings(openAuthorizer);

/** Sends the JSON API's requests for one bucket. */
export class Bucket {
  readonly clock = new StoreClock();

  constructor(
    readonly name: string,
    private readonly settings: SettingsReader,
  ) {}

  /** Repeats a request that fails in transit, so the caller must expect that it has already taken effect. */
  send(request: GcsRequest): Promise<HttpAnswer> {
    return retry(() => this.sendOnce(request), { ...RETRIES, signal: request.signal });
  }

  async sendOnce({ key, api, query, accepts = [], headers, ...request }: GcsRequest): Promise<HttpAnswer> {
    const settings = await this.settings();
    const { endpoint = ENDPOINT, billingProject } = settings;
    const base = `${/^https?:/.test(endpoint) ? '' : 'http://'}${endpoint.replace(/\/$/, '')}${api ? `/${api}` : ''}`;
    const url = new URL(
      `${base}/storage/v1/b/${this.name}/o${key === undefined ? '' : `/${encodeURIComponent(key)}`}`,
    );
    for (const [name, value] of Object.entries({ ...query, userProject: billingProject }))
      if (value !== undefined) url.searchParams.set(name, value);
    const authorization = await (await authorizerOf(settings))();
    const answer = await exchange(url, { ...request, headers: { ...headers, ...authorization } }).catch(
      (error: unknown) => {
        const message = `the store cannot be reached (${messageOf(error) || errorCodeOf(error)}). Check the network`;
        throw isUnreachable(error) ? codedError(errorCodeOf(error)!, message, error) : error;
      },
    );
    this.clock.record(answer.headers.date);
    const isBucketMissing = answer.status === 404 && /bucket does not exist/.test(answer.body.toString());
    if (answer.status < 300 || (accepts.includes(answer.status) && !isBucketMissing)) return answer;
    throw failureIn(answer);
  }

  /** Returns null if the object does not exist. */
  async metadataOf(key: string): Promise<GcsObject | null> {
    const { status, body } = await this.send({ method: 'GET', key, accepts: [404] });
    return status === 404 ? null : (JSON.parse(body.toString()) as GcsObject);
  }
}

function isTransient(error: unknown): boolean {
  return errorCodeOf(error) === 'EAGAIN' || isUnreachable(error);
}

function failureIn({ status, body }: HttpAnswer): Error {
  const text = body.toString();
  const words = /"message": ?"((?:[^"\\]|\\.)*)"/.exec(text)?.[1] ?? text.slice(0, 300);
  if (status === 401 || status === 403)
    return codedError(
      'EPERM',
      `access is denied. Check the service account's roles. The store said: ${words}`,
    );
  return codedError(
    status === 408 || status === 429 || status >= 500 ? 'EAGAIN' : 'EIO',
    `the store answered ${status}: ${words}`,
  );
}

/** The server's own identity goes to no endpoint but Google's. */
async function openAuthorizer({
  serviceAccountKey,
  endpoint,
}: StorageSettings): Promise<() => Promise<Record<string, string>>> {
  if (!serviceAccountKey && endpoint) return () => Promise.resolve({});
  const { GoogleAuth, JWT } = await import('google-auth-library');
  if (!serviceAccountKey) {
    const auth = new GoogleAuth({ scopes: SCOPES });
    return async () => Object.fromEntries(await auth.getRequestHeaders());
  }
  const {
    client_email: email,
    private_key: key,
    private_key_id: keyId,
  } = parseServiceAccountKey(serviceAccountKey);
  const client = new JWT({ email, key, keyId, scopes: SCOPES });
  client.useJWTAccessWithScope = true;
  return async () => Object.fromEntries(await client.getRequestHeaders());
}
