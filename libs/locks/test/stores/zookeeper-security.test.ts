import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { afterAll, afterEach, describe, expect, it, vi } from 'vitest';
import { REALM, startKdc } from '../../../../testing/hadoop/kdc.ts';
import { freePort } from '../../../../testing/service/free-port.ts';
import { ZooKeeper } from '../../../../testing/storage/zookeeper.ts';
import { scratchFolder } from '../../../../testing/tables.ts';
import { lockContract, setUp } from '../lock-contract.ts';

const PASSWORD = 'pässword';
const REQUIRES_SASL = [
  'authProvider.sasl=org.apache.zookeeper.server.auth.SASLAuthenticationProvider',
  'sessionRequireClientSASLAuth=true',
];

const lockAt = (servers, security) => [
  { provider: 'zookeeper', servers, path: `/${randomUUID()}/key`, security },
  new LocalStorage(scratchFolder()),
];
const acquireAt = (servers, security) =>
  setUp(...lockAt(servers, security), { sessionMs: 12_000 }).lock.acquire('ours');

afterEach(() => void vi.unstubAllEnvs());

describe('a ZooKeeper that asks for TLS, a certificate and a password', () => {
  let address;
  const plain = ZooKeeper.forThisFile(async (folder) => {
    const file = (name) => join(folder, name);
    const certify =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=zookeeper -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', `${certify} -keyout key.pem -out cert.pem`.split(' '), {
      cwd: folder,
      stdio: 'pipe',
    });
    writeFileSync(
      file('both.pem'),
      ['key.pem', 'cert.pem'].map((name) => readFileSync(file(name), 'utf8')).join(''),
    );
    writeFileSync(
      file('jaas.conf'),
      `Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_lake="${PASSWORD}"; };`,
    );
    const port = await freePort();
    address = `127.0.0.1:${port}`;
    Object.assign(process.env, {
      LAKETENDER_ZOOKEEPER_CA_FILE: file('cert.pem'),
      LAKETENDER_ZOOKEEPER_CERT_FILE: file('cert.pem'),
      LAKETENDER_ZOOKEEPER_KEY_FILE: file('key.pem'),
      LAKETENDER_ZOOKEEPER_USER: 'lake',
      LAKETENDER_ZOOKEEPER_PASSWORD: PASSWORD,
    });
    return [
      ...REQUIRES_SASL,
      'serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory',
      'secureClientPortAddress=127.0.0.1',
      `secureClientPort=${port}`,
      `ssl.keyStore.location=${file('both.pem')}`,
      `ssl.trustStore.location=${file('cert.pem')}`,
    ];
  });

  lockContract(() => lockAt(address, 'tls+password'));

  it('is named as the cause if we give no password, or a wrong one', async () => {
    await expect(acquireAt(plain.address, undefined)).rejects.toThrow('SESSION_CLOSED_REQUIRE_SASL_AUTH');
    vi.stubEnv('LAKETENDER_ZOOKEEPER_PASSWORD', 'wrong');
    await expect(acquireAt(address, 'tls+password')).rejects.toThrow('did not accept our identity');
    vi.stubEnv('LAKETENDER_ZOOKEEPER_PASSWORD', '');
    await expect(acquireAt(address, 'tls+password')).rejects.toThrow('needs LAKETENDER_ZOOKEEPER_USER');
  });

  it('is not trusted without its authority', async () => {
    vi.stubEnv('LAKETENDER_ZOOKEEPER_CA_FILE', '');

    await expect(acquireAt(address, 'tls+password')).rejects.toThrow('self-signed certificate');
  });
});

describe('a ZooKeeper that asks for Kerberos', () => {
  let kerberos;
  const zookeeper = ZooKeeper.forThisFile(async (folder) => {
    kerberos = await startKdc(folder);
    Object.assign(process.env, kerberos.variables, {
      LAKETENDER_ZOOKEEPER_PRINCIPAL: `hadoop/_HOST@${REALM}`,
    });
    const login = `useKeyTab=true storeKey=true keyTab="${folder}/servers.keytab" principal="hadoop/localhost@${REALM}"`;
    writeFileSync(
      join(folder, 'jaas.conf'),
      `Server { com.sun.security.auth.module.Krb5LoginModule required ${login}; };`,
    );
    return REQUIRES_SASL;
  });
  afterAll(() => kerberos?.kdc.dispose());

  it('gives us the lock', async () => {
    const held = await acquireAt(`localhost:${zookeeper.port}`, 'kerberos');

    await expect(held.verify()).resolves.toBeUndefined();
    await held.release();
  });
});
