import type { DatabaseConnection } from '@laketender/contracts';
import type { ConnectionOptions } from 'mysql2';
import { tlsOptionsOf } from '../tls.ts';

export function titleOf({ host, port }: DatabaseConnection): string {
  return `MySQL at ${host}:${port}`;
}

/** With these, longs, decimals and times come as their exact text. */
export function optionsOf({
  host,
  port,
  user,
  password,
  database,
  tls,
}: DatabaseConnection): ConnectionOptions {
  return {
    ...{ host, port, user, password, database, connectTimeout: 10_000, enableKeepAlive: true },
    ...(tls && { ssl: { ...tlsOptionsOf(tls), rejectUnauthorized: true, verifyIdentity: true } }),
    ...{
      charset: 'utf8mb4',
      timezone: 'Z',
      dateStrings: true,
      supportBigNumbers: true,
      bigNumberStrings: true,
      jsonStrings: true,
    },
    flags: ['-LOCAL_FILES'],
  };
}
