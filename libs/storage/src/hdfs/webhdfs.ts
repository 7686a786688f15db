import { AddressNotAllowedError, isForbiddenAddress } from '@laketender/common/address-guard';
import { errorCodeOf, isUnreachable, RefusedError } from '@laketender/common/errors';
import { retry } from '@laketender/common/retry';
import { hadoopUser } from '@laketender/hadoop/configuration';
import { negotiateWith } from '@laketender/hadoop/kerberos/security-context';
import { exchange, type HttpAnswer, type HttpRequest } from '../http-exchange.ts';
import type { StorageSettings } from '../settings.ts';
import { StoreClock } from '../store-clock.ts';
import { failureIn, isTransient, unreachableError } from './failure.ts';

export interface Operation extends Omit<HttpRequest, 'headers'> {
  op: string;
  /** An absolute path in the cluster. */
  path: string;
  parameters?: Record<string, string>;
}

/** A failover takes about as long as ZooKeeper needs to miss the active name node. */
const FAILOVER = { backoff: { firstMs: 50, maxMs: 4000 }, maxAttempts: 14 };
/** With one name node there is no failover to wait for. */
const RETRIES = { backoff: { firstMs: 50, maxMs: 800 }, maxAttempts: 6 };
const TEMPORARY_REDIRECT = 307;

/**
 * Sends operations to one cluster's active name node, as one identity. An operation whose connection breaks is
 * sent again, so its caller must expect that it has already taken effect.
 */
export class WebHdfs {
  readonly clock = new StoreClock();
  private active = 0;
  /**
   * The token that we got through Kerberos. Without one, the name node would store a new token for each read and
   * write, and each request would need a Kerberos exchange.
   */
  private ownToken: Promise<string> | undefined;

  constructor(
    private readonly nameNodes: URL[],
    private readonly settings: StorageSettings,
  ) {}

  /** Returns the body of the answer, which for a read or a write is a data node's. */
  async send(operation: Operation): Promise<Buffer> {
    const attempt = async (): Promise<Buffer> => {
      const tried = this.active;
      try {
        return await this.authenticated(this.nameNodes[tried]!, operation);
      } catch (error) {
        if (isTransient(error) && this.active === tried) this.active = (tried + 1) % this.nameNodes.length;
        throw error;
      }
    };
    const retries = this.nameNodes.length > 1 ? FAILOVER : RETRIES;
    try {
      return await retry(attempt, { ...retries, shouldRetry: isTransient, signal: operation.signal });
    } catch (error) {
      throw isUnreachable(error) ? unreachableError(this.nameNodes, error) : error;
    }
  }

  /** Gets a token when the name node asks for Kerberos, and another once that one has expired. */
  private async authenticated(nameNode: URL, operation: Operation): Promise<Buffer> {
    const { delegationToken, user = hadoopUser() } = this.settings;
    if (delegationToken) return this.perform(nameNode, operation, { delegation: delegationToken });
    const used = this.ownToken;
    try {
      const identity: Record<string, string> = used
        ? { delegation: await used }
        : { 'user.name': user, ...this.proxy };
      return await this.perform(nameNode, operation, identity);
    } catch (error) {
      if (!['EAUTH', 'ETOKEN'].includes(errorCodeOf(error) ?? '')) throw error;
      if (this.ownToken === used || !this.ownToken) this.ownToken = this.fetchToken(nameNode);
      return this.perform(nameNode, operation, { delegation: await this.ownToken });
    }
  }

  private get proxy(): Record<string, string> {
    return this.settings.proxyUser ? { doas: this.settings.proxyUser } : {};
  }

  private async fetchToken(nameNode: URL): Promise<string> {
    try {
      const headers = { authorization: await negotiateWith(nameNode.hostname) };
      const url = urlOf(nameNode, '/', { op: 'GETDELEGATIONTOKEN', ...this.proxy });
      const body = bodyOf(await exchange(url, { method: 'GET', headers }));
      return (JSON.parse(body.toString()) as { Token: { urlString: string } }).Token.urlString;
    } catch (error) {
      this.ownToken = undefined;
      throw error;
    }
  }

  private async perform(
    nameNode: URL,
    { op, path, parameters, method, body, signal }: Operation,
    identity: Record<string, string>,
  ): Promise<Buffer> {
    const answer = await exchange(urlOf(nameNode, path, { op, ...parameters, ...identity }), {
      method,
      signal,
    });
    this.clock.record(answer.headers.date);
    if (answer.status !== TEMPORARY_REDIRECT) return bodyOf(answer);
    const dataNode = new URL(answer.headers.location ?? '', nameNode);
    if (isForbiddenAddress(dataNode.hostname))
      throw new AddressNotAllowedError(dataNode.hostname, dataNode.hostname);
    if (op === 'CREATE') refuseIfMakesFolders(dataNode, nameNode);
    const headers = { 'content-type': 'application/octet-stream' };
    return bodyOf(await exchange(dataNode, { method, headers, body, signal }));
  }
}

function urlOf(nameNode: URL, path: string, query: Record<string, string>): URL {
  const encoded = path.split('/').map(encodeURIComponent).join('/');
  const search = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  return new URL(`${nameNode.href.replace(/\/$/, '')}/webhdfs/v1${encoded}?${search.join('&')}`);
}

function bodyOf(answer: HttpAnswer): Buffer {
  if (answer.status >= 300) throw failureIn(answer);
  return answer.body;
}

/** A write that made its missing folder would bring a removed fence back. HttpFS marks its redirects with `data`. */
function refuseIfMakesFolders({ searchParams }: URL, nameNode: URL): void {
  if (searchParams.get('createparent') === 'false' && !searchParams.has('data')) return;
  throw new RefusedError(
    `The server at ${nameNode.host} cannot be told not to create a file's folder, so no write there can be fenced. ` +
      'Give the name nodes of Hadoop 2.8 or later, and not a gateway such as HttpFS.',
  );
}
