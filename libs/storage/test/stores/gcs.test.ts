import { generateKeyPairSync, verify } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { fakeGcsForThisFile } from '../../../../testing/storage/fake-gcs.ts';
import { startRelay } from '../../../../testing/storage/relay.ts';
import { openStorage, openWritableStorage } from '../../src/open-storage.ts';
import { remoteContract } from '../remote-contract.ts';
import { bytes } from '../storage-contract.ts';

// The emulator takes minutes to build.
describe.runIf(IS_LONG)('GCS', () => {
  const gcs = fakeGcsForThisFile();

  remoteContract(gcs);

  it('lists a folder of more than one page', async () => {
    const storage = openWritableStorage(gcs.newLocation());
    const names = Array.from({ length: 1005 }, (_, position) => String(position).padStart(4, '0'));
    await Promise.all(names.map((name) => storage.write(`p/${name}`, bytes(''))));

    expect(await storage.listNames('p')).toEqual(names);
  });

  it("signs with a service account's key, and bills the project that is named", async () => {
    const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const serviceAccountKey = JSON.stringify({
      type: 'service_account',
      client_email: 'lake@project.test',
      private_key_id: '1',
      private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
    });
    const { port, calls } = await startRelay(gcs.port);
    const settings = { serviceAccountKey, billingProject: 'finance', endpoint: `http://127.0.0.1:${port}` };

    await openStorage(gcs.newLocation(), settings).list('');

    const [header, claims, signature] = calls[0].headers.authorization.replace('Bearer ', '').split('.');
    expect(
      verify('sha256', bytes(`${header}.${claims}`), publicKey, Buffer.from(signature, 'base64url')),
    ).toBe(true);
    expect(JSON.parse(Buffer.from(claims, 'base64url'))).toMatchObject({ iss: 'lake@project.test' });
    expect(calls[0].url).toContain('userProject=finance');
  });
});
