import { X509Certificate } from 'node:crypto';
import { connect } from 'node:net';
import { guardedLookup } from '@laketender/common/address-guard';
import type { DatabaseConnection, Tls } from '@laketender/contracts/ingestion-sources';
import type { ConnectionOptions } from 'mysql2';
import { tlsOptionsOf } from '../tls.ts';

/** Runs SQL. `values` are sent as the parameters of a prepared statement. */
export type Query = (sql: string, values?: string[]) => Promise<Record<string, string>[]>;

export function titleOf({ host, port }: DatabaseConnection): string {
  return `MySQL at ${host}:${port}`;
}

/** Returns connection options under which longs, decimals and times arrive as exact text. */
export function optionsOf({
  host,
  port,
  user,
  password,
  database,
  tls,
}: DatabaseConnection): ConnectionOptions {
  return {
    host,
    port,
    user,
    password,
    database,
    connectTimeout: 10_000,
    stream: () => connect({ host, port, lookup: guardedLookup(), noDelay: true, keepAlive: true }),
    ...(tls && {
      ssl: { ...tlsOptionsOf(tls), rejectUnauthorized: true, verifyIdentity: !isServerGenerated(tls) },
    }),
    // Without TLS, MySQL's default authentication encrypts the password with a key that the server sends.
    allowPublicKeyRetrieval: true,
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

/**
 * Whether the CA is the one that MySQL generates at installation. That CA signs for one server only, in a
 * certificate without a host name.
 */
function isServerGenerated(tls: Tls): boolean {
  if (typeof tls === 'boolean' || tls.ca?.match(/-----BEGIN /g)?.length !== 1) return false;
  return /^CN=MySQL_Server_\S+_Auto_Generated_CA_Certificate$/.test(new X509Certificate(tls.ca).subject);
}
