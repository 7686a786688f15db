import { createECDH, hkdfSync, type ECDH } from 'node:crypto';
import { decrypt, encrypt } from './cipher.ts';

const CURVE = 'prime256v1';
const PUBLIC_KEY_BYTES = 65;

/**
 * The key pair of one query. Its private half is only in the memory of the process that waits for the answer,
 * so no stored or configured key can decrypt what passes through the database.
 */
export class AnswerKey {
  readonly #pair = createECDH(CURVE);
  readonly publicKey = this.#pair.generateKeys('base64');

  decrypt(bytes: Uint8Array, queryId: string): string {
    const key = sharedKey(this.#pair, bytes.subarray(0, PUBLIC_KEY_BYTES));
    return decrypt(key, bytes.subarray(PUBLIC_KEY_BYTES), queryId);
  }
}

export function encryptAnswer(publicKey: string, answer: string, queryId: string): Buffer<ArrayBuffer> {
  const pair = createECDH(CURVE);
  const ownPublicKey = pair.generateKeys();
  const key = sharedKey(pair, Buffer.from(publicKey, 'base64'));
  return Buffer.concat([ownPublicKey, encrypt(key, answer, queryId)]);
}

function sharedKey(pair: ECDH, otherPublicKey: Uint8Array): Buffer {
  return Buffer.from(hkdfSync('sha256', pair.computeSecret(otherPublicKey), '', 'laketender answer', 32));
}
