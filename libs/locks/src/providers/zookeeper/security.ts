import { createHash, randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { ConnectionOptions } from 'node:tls';
import { messageOf } from '@laketender/common/errors';
import { counted } from '@laketender/hadoop/byte-reader';
import { SaslClient } from '@laketender/hadoop/kerberos/sasl';
import { LockError } from '../../lock.ts';
import type { Connection } from './connection.ts';
import type { ZooKeeperLockSpec } from './spec.ts';

// A lock is shown to every viewer, so it only says what its servers ask for. The secrets are in the environment.

type Security = ZooKeeperLockSpec['security'];

/** ZooKeeper gives every server this name for DIGEST-MD5. */
const DIGEST_URI = 'zookeeper/zk-sasl-md5';

export async function tlsOptionsFor(security: Security): Promise<ConnectionOptions | undefined> {
  if (!security?.startsWith('tls')) return undefined;
  const [ca, cert, key] = await Promise.all(
    ['CA', 'CERT', 'KEY'].map((name) => fileNamedIn(`LAKETENDER_ZOOKEEPER_${name}_FILE`)),
  );
  return { ca, cert, key };
}

/** Authenticates a new connection by SASL, if the lock asks for that. */
export async function authenticate(connection: Connection, security: Security, host: string): Promise<void> {
  const send = async (token: Buffer): Promise<Buffer> => {
    const { code, body } = await connection.request('sasl', [counted(token)]);
    if (code !== undefined)
      throw new LockError(`ZooKeeper at ${host} did not accept our identity (${code}).`);
    return body.bytes();
  };
  if (security?.endsWith('password')) {
    const credentials = passwordCredentials();
    await send(digestResponse((await send(Buffer.alloc(0))).toString(), credentials));
  } else if (security?.endsWith('kerberos')) {
    const sasl = await SaslClient.open(process.env.LAKETENDER_ZOOKEEPER_PRINCIPAL || 'zookeeper@_HOST', host);
    try {
      for (let challenge: Buffer | undefined; !sasl.isComplete;)
        challenge = await send(await sasl.respond(challenge));
    } finally {
      sasl.close();
    }
  }
}

function passwordCredentials(): { user: string; password: string } {
  const { LAKETENDER_ZOOKEEPER_USER: user, LAKETENDER_ZOOKEEPER_PASSWORD: password } = process.env;
  if (user && password) return { user, password };
  throw new LockError(
    'This ZooKeeper lock needs LAKETENDER_ZOOKEEPER_USER and LAKETENDER_ZOOKEEPER_PASSWORD.',
  );
}

/** Answers the challenge of SASL's DIGEST-MD5 (RFC 2831). */
function digestResponse(challenge: string, { user, password }: { user: string; password: string }): Buffer {
  const given = (name: string): string => new RegExp(`\\b${name}="([^"]*)"`).exec(challenge)?.[1] ?? '';
  const md5 = (...parts: (string | Buffer)[]): Buffer =>
    parts.reduce((hash, part) => hash.update(part), createHash('md5')).digest();
  // The RFC hashes a text as Latin-1 if it can be written so.
  const encoded = (text: string): Buffer => Buffer.from(text, /[^\0-\xff]/.test(text) ? 'utf8' : 'latin1');
  const [realm, nonce, cnonce] = [given('realm'), given('nonce'), randomUUID()];
  const identity = md5(md5(encoded(user), `:${realm}:`, encoded(password)), `:${nonce}:${cnonce}`).toString(
    'hex',
  );
  const response = md5(
    `${identity}:${nonce}:00000001:${cnonce}:auth:${md5(`AUTHENTICATE:${DIGEST_URI}`).toString('hex')}`,
  );
  const quoted = Object.entries({ username: user, realm, nonce, cnonce, 'digest-uri': DIGEST_URI }).map(
    ([name, value]) => `${name}=${JSON.stringify(value)}`,
  );
  return Buffer.from(
    [...quoted, 'charset=utf-8', 'nc=00000001', 'qop=auth', `response=${response.toString('hex')}`].join(','),
  );
}

async function fileNamedIn(variable: string): Promise<Buffer | undefined> {
  const file = process.env[variable];
  if (!file) return undefined;
  return readFile(file).catch((cause: unknown) => {
    throw new LockError(`Cannot read the file that ${variable} names: ${messageOf(cause)}`, { cause });
  });
}
