import { isUnreachable, LaketenderError, messageOf } from '@laketender/common/errors';
import { retry } from '@laketender/common/retry';
import { hadoopUser, readHadoopConfiguration } from '../configuration.ts';
import type { WireStruct } from '../thrift/binary-protocol.ts';
import { string, struct, type Codec, type ValueOf } from '../thrift/codecs.ts';
import { ThriftConnection } from '../thrift/connection.ts';
import { metastoreServersIn } from './address.ts';
import { METHODS } from './structs.ts';

export interface MetastoreAddress {
  /** As in `hive.metastore.uris`. */
  uris: string;
  /** The metastore's Kerberos principal. By default, what `hive-site.xml` says, if it turns SASL on. */
  principal?: string | undefined;
}

export interface MetastoreClientOptions {
  /** How long the answer to a call may take. */
  timeoutMs?: number;
  /** Is told of each failed attempt that is repeated. */
  onProgress?: (message: string) => void;
}

type Method = keyof typeof METHODS;
type ParametersOf<Name extends Method> = ValueOf<(typeof METHODS)[Name]['parameters']>;
type ResultOf<Name extends Method> = ValueOf<(typeof METHODS)[Name]['result']>;

const BACKOFF = { firstMs: 100, maxMs: 1000 };
const ROUNDS = 3;
/** A metastore answers the first call at once. A server of another kind may wait for more of the request. */
const GREETING_TIMEOUT_MS = 5000;
const SUCCESS = 0;
const exception = struct({ message: [1, string] });

/** The metastore refused a call or could not be reached. `code` is Hive's name for the cause, if we expect it. */
class MetastoreError extends LaketenderError {
  constructor(
    message: string,
    readonly code?: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/**
 * A client of a Hive metastore. A call whose connection breaks is sent again, to the next server, so its caller must
 * expect that it has already taken effect. The caller must `close` the client.
 */
export class MetastoreClient {
  private readonly servers: string[];
  private readonly timeoutMs: number;
  private readonly onProgress: MetastoreClientOptions['onProgress'];
  private connection: ThriftConnection | undefined;
  private lastCall: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly address: MetastoreAddress,
    { timeoutMs = 120_000, onProgress }: MetastoreClientOptions = {},
  ) {
    this.timeoutMs = timeoutMs;
    this.onProgress = onProgress;
    this.servers = metastoreServersIn(address.uris);
  }

  call<Name extends Method>(name: Name, parameters: ParametersOf<Name>): Promise<ResultOf<Name>> {
    const result = this.lastCall.then(() => this.exchange(name, parameters));
    this.lastCall = Promise.allSettled([result]);
    return result as Promise<ResultOf<Name>>;
  }

  /** As `call`, but returns undefined if the metastore throws the exception that `code` names. */
  async callUnless<Name extends Method>(
    code: string,
    name: Name,
    parameters: ParametersOf<Name>,
  ): Promise<ResultOf<Name> | undefined> {
    try {
      return await this.call(name, parameters);
    } catch (error) {
      if (error instanceof MetastoreError && error.code === code) return undefined;
      throw error;
    }
  }

  close(): void {
    this.connection?.close();
    this.connection = undefined;
  }

  private async exchange(name: Method, parameters: unknown): Promise<unknown> {
    const method: { parameters: Codec<unknown>; result: Codec<unknown>; exceptions: string[] } =
      METHODS[name];
    const { isFailure, body } = await this.send(name, method.parameters.toWire(parameters) as WireStruct);
    const [[id, field] = [SUCCESS, undefined]] = body;
    if (!isFailure && id === SUCCESS) return field ? method.result.fromWire(field.value) : {};
    const { message = 'it gave no reason' } = exception.fromWire(isFailure ? body : field!.value);
    const code = isFailure ? undefined : method.exceptions[id - 1];
    throw new MetastoreError(`The metastore at ${this.address.uris} refused ${name}: ${message}`, code);
  }

  private async send(name: Method, parameters: WireStruct): ReturnType<ThriftConnection['call']> {
    const attempt = async (): ReturnType<ThriftConnection['call']> => {
      try {
        return await (await this.connected()).call(name, parameters, this.timeoutMs);
      } catch (error) {
        this.close();
        this.servers.push(this.servers.shift()!);
        throw error;
      }
    };
    const onRetry = (error: unknown): void =>
      this.onProgress?.(
        `The metastore at ${this.servers.at(-1)} cannot be reached (${messageOf(error)}). Trying again.`,
      );
    try {
      const maxAttempts = ROUNDS * this.servers.length;
      return await retry(attempt, { shouldRetry: isUnreachable, backoff: BACKOFF, maxAttempts, onRetry });
    } catch (cause) {
      if (cause instanceof LaketenderError) throw cause;
      const advice = 'Check its host and port, and give its Kerberos principal exactly if it has one.';
      const message = `The metastore at ${this.address.uris} cannot be reached (${messageOf(cause)}). ${advice}`;
      throw new MetastoreError(message, undefined, { cause });
    }
  }

  private async connected(): Promise<ThriftConnection> {
    if (this.connection) return this.connection;
    const [host = '', port] = this.servers[0]!.split(':');
    const principal = this.address.principal ?? (await configuredPrincipal());
    this.connection = await ThriftConnection.open({ host, port: Number(port) }, principal);
    if (principal === undefined) {
      // Without Kerberos, the metastore touches storage as the user that a client names.
      const identity = METHODS.set_ugi.parameters.toWire({ user: hadoopUser(), groups: [] });
      await this.connection.call('set_ugi', identity as WireStruct, GREETING_TIMEOUT_MS);
    }
    return this.connection;
  }
}

async function configuredPrincipal(): Promise<string | undefined> {
  const configuration = await readHadoopConfiguration();
  const usesSasl = configuration.get('hive.metastore.sasl.enabled') === 'true';
  return usesSasl ? configuration.get('hive.metastore.kerberos.principal') : undefined;
}
