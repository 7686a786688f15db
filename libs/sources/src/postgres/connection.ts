import { Socket } from 'node:net';
import { guardedLookup } from '@laketender/common/address-guard';
import { retry } from '@laketender/common/retry';
import type { DatabaseConnection, PostgresSource } from '@laketender/contracts/ingestion-sources';
import pg from 'pg';
import { withSourceInErrors } from '../source-error.ts';
import { tlsOptionsOf } from '../tls.ts';

export type Query = (sql: string, ...values: string[]) => Promise<Record<string, string | null>[]>;

const LOCK_NOT_AVAILABLE = '55P03';
const LOCK_TIMEOUT_MS = 30_000;

/**
 * Session settings under which the server always formats a value in the same way, and hides no row. Other
 * sessions' statements queue behind a lock that this session waits for, so the lock timeout ends well before
 * the wait could count as a deadlock.
 */
const SESSION = [
  'DateStyle=ISO',
  'TimeZone=UTC',
  'IntervalStyle=postgres',
  'extra_float_digits=3',
  'bytea_output=hex',
  'row_security=off',
  'lock_timeout=200ms',
  'synchronous_commit=local',
  'standard_conforming_strings=on',
];

export function titleOf({ host, port }: DatabaseConnection): string {
  return `PostgreSQL at ${host}:${port}`;
}

/**
 * Returns a client configuration under which every value arrives as text. Nothing is taken from the process's
 * PG environment variables.
 */
export function configOf({
  host,
  port,
  user,
  password = '',
  database,
  tls,
}: DatabaseConnection): pg.ClientConfig {
  return {
    host,
    port,
    user,
    database,
    password: () => password,
    ssl: tlsOptionsOf(tls) ?? false,
    options: SESSION.map((setting) => `-c ${setting}`).join(' '),
    application_name: 'laketender',
    connectionTimeoutMillis: 10_000,
    keepAlive: true,
    stream: guardedSocket,
    types: { getTypeParser: () => (text: string) => text },
  };
}

/**
 * Returns a socket that uses the guarded DNS lookup. The client connects its socket by port and host, and has
 * no option for the lookup.
 */
function guardedSocket(): Socket {
  const socket = new Socket();
  const connect = socket.connect.bind(socket);
  return Object.assign(socket, {
    connect: (port: number, host: string) => connect({ port, host, lookup: guardedLookup() }),
  });
}

export function withClient<T>(
  connection: DatabaseConnection,
  work: (client: pg.Client) => Promise<T>,
): Promise<T> {
  return withSourceInErrors(titleOf(connection), async () => {
    // The error event can be ignored, since a lost connection also fails its query.
    const client = new pg.Client({ ...configOf(connection), query_timeout: 30_000 }).on(
      'error',
      () => undefined,
    );
    await client.connect();
    return work(client).finally(() => client.end());
  });
}

export function tableNameOf({ schema, table }: PostgresSource): string {
  return `${pg.escapeIdentifier(schema)}.${pg.escapeIdentifier(table)}`;
}

/** Runs a statement, and retries it for as long as another transaction holds a lock that it needs. */
export async function retryingLocks<T>(statement: () => Promise<T>): Promise<T> {
  const shouldRetry = (error: unknown): boolean =>
    error instanceof pg.DatabaseError && error.code === LOCK_NOT_AVAILABLE;
  try {
    return await retry(statement, {
      shouldRetry,
      backoff: { firstMs: 100, maxMs: 2000 },
      timeoutMs: LOCK_TIMEOUT_MS,
    });
  } catch (error) {
    if (!shouldRetry(error)) throw error;
    throw new Error('We waited in vain for a long transaction to end:', { cause: error });
  }
}

export function lsnOf(text: string): bigint {
  const [high, low] = text.split('/');
  return (BigInt(`0x${high}`) << 32n) + BigInt(`0x${low}`);
}

export function lsnText(lsn: bigint): string {
  return `${(lsn >> 32n).toString(16)}/${(lsn & 0xffffffffn).toString(16)}`.toUpperCase();
}
