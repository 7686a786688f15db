import { createHash, scryptSync } from 'node:crypto';
import { decrypt, encrypt } from './cipher.ts';

/** Matches an encrypted value. No plain webhook URL, webhook secret, mask key or JSON begins like this. */
const ENCRYPTED = /^encrypted:v1:([\da-f]{8}):(.*)$/s;

export type Purpose =
  'webhook URL' | 'webhook secret' | 'source secret' | 'mask key' | 'storage setting' | 'metastore setting';

export class UnreadableSecretError extends Error {}

interface Key {
  id: string;
  bytes: Buffer;
}

/**
 * The keys of LAKETENDER_SECRET_KEY. The first key encrypts, and any of them can decrypt. With no key,
 * secrets are stored unencrypted.
 */
export class Keyring {
  readonly #keys: Key[];

  constructor(texts: readonly string[] = []) {
    this.#keys = texts.map((text) => {
      const bytes = scryptSync(text, 'laketender secret key', 32);
      return { id: createHash('sha256').update(bytes).digest('hex').slice(0, 8), bytes };
    });
  }

  get hasKey(): boolean {
    return this.#keys.length > 0;
  }

  encrypt(text: string, purpose: Purpose): string {
    const [key] = this.#keys;
    return key ? `encrypted:v1:${key.id}:${encrypt(key.bytes, text, purpose).toString('base64')}` : text;
  }

  /** A value that was stored unencrypted is returned as it is. */
  decrypt(stored: string, purpose: Purpose): string {
    const [, id, base64 = ''] = ENCRYPTED.exec(stored) ?? [];
    if (id === undefined) return stored;
    const key = this.#keys.find((each) => each.id === id);
    if (!key) {
      const why = this.hasKey ? 'is not the key' : 'is not set. Set it to the key';
      throw new UnreadableSecretError(`LAKETENDER_SECRET_KEY ${why} that encrypted the stored ${purpose}.`);
    }
    try {
      return decrypt(key.bytes, Buffer.from(base64, 'base64'), purpose);
    } catch (cause) {
      throw new UnreadableSecretError(`A stored ${purpose} is damaged.`, { cause });
    }
  }

  /**
   * Encrypts a stored value with the first key. Returns it unchanged if that key has already encrypted it.
   */
  reencrypt(stored: string, purpose: Purpose): string {
    const text = this.decrypt(stored, purpose);
    return ENCRYPTED.exec(stored)?.[1] === this.#keys[0]?.id ? stored : this.encrypt(text, purpose);
  }
}
