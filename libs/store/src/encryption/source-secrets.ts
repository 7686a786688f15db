import { SOURCE_SECRETS } from '@laketender/contracts/ingestion-sources';
import type { Prisma } from '../generated/client.ts';
import type { Keyring } from './keyring.ts';

/** A password can be any text, so an encrypted one is stored as an object to tell the two apart. */
type StoredSecret = string | { encrypted: string };

/** Encrypts each secret with the first key, whether it is in the clear or under another key. */
export function encryptSource(source: unknown, keyring: Keyring): Prisma.InputJsonObject {
  return mapSecrets(source, (secret) => {
    if (typeof secret !== 'string')
      return { encrypted: keyring.reencrypt(secret.encrypted, 'source secret') };
    return keyring.hasKey ? { encrypted: keyring.encrypt(secret, 'source secret') } : secret;
  });
}

export function decryptSource(stored: unknown, keyring: Keyring): Prisma.InputJsonObject {
  return mapSecrets(stored, (secret) =>
    typeof secret === 'string' ? secret : keyring.decrypt(secret.encrypted, 'source secret'),
  );
}

export function dropSourceSecrets(stored: unknown): Prisma.InputJsonObject {
  return mapSecrets(stored, () => undefined);
}

function mapSecrets(
  source: unknown,
  change: (secret: StoredSecret) => StoredSecret | undefined,
): Prisma.InputJsonObject {
  // An Avro schema is the user's own document, in which any name can occur.
  const { avroSchema, ...settings } = source as Prisma.InputJsonObject;
  const json = JSON.stringify(settings, (name, value: unknown) =>
    SOURCE_SECRETS.includes(name) ? change(value as StoredSecret) : value,
  );
  return { ...(JSON.parse(json) as Prisma.InputJsonObject), ...(avroSchema !== undefined && { avroSchema }) };
}
