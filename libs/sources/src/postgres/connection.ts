import type { DatabaseConnection } from '@laketender/contracts';
import pg from 'pg';
import { blaming } from '../source-error.ts';
import { tlsOptionsOf } from '../tls.ts';

/** With these, the server spells a value in one way, and hides no row. */
const SESSION = [
  'DateStyle=ISO',
  'TimeZone=UTC',
  'IntervalStyle=postgres',
  'extra_float_digits=3',
  'bytea_output=hex',
  'row_security=off',
  'lock_timeout=10s',
  'standard_conforming_strings=on',
];

export function titleOf({ host, port }: DatabaseConnection): string {
  return `PostgreSQL at ${host}:${port}`;
}

/** Every value comes as its text. Nothing is taken from the PG variables of our own environment. */
export function configOf({
  host,
  port,
  user,
  password = '',
  database,
  tls,
}: DatabaseConnection): pg.ClientConfig {
  return {
    ...{ host, port, user, database, password: () => password, ssl: tlsOptionsOf(tls) ?? false },
    options: SESSION.map((setting) => `-c ${setting}`).join(' '),
    application_name: 'laketender',
    connectionTimeoutMillis: 10_000,
    keepAlive: true,
    types: { getTypeParser: () => (text: string) => text },
  };
}

export function withClient<T>(
  connection: DatabaseConnection,
  work: (client: pg.Client) => Promise<T>,
): Promise<T> {
  return blaming(titleOf(connection), async () => {
    // A lost connection also fails its query.
    const client = new pg.Client({ ...configOf(connection), query_timeout: 30_000 }).on(
      'error',
      () => undefined,
    );
    await client.connect();
    return work(client).finally(() => client.end());
  });
}

export function lsnOf(text: string): bigint {
  const [high, low] = text.split('/');
  return (BigInt(`0x${high}`) << 32n) + BigInt(`0x${low}`);
}

export function lsnText(lsn: bigint): string {
  return `${(lsn >> 32n).toString(16)}/${(lsn & 0xffffffffn).toString(16)}`.toUpperCase();
}
