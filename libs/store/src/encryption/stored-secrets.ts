import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { sourceSchema, type Source } from '@laketender/contracts';
import type { Prisma, PrismaClient } from '../generated/client.ts';
import { storableJson } from '../storable.ts';
import { UnreadableSecretError, type Keyring } from './keyring.ts';
import { PURGE_DUE } from './purge.ts';
import { decryptSource, dropSourceSecrets, encryptSource } from './source-secrets.ts';

const MASK_KEY = 'masks';
const REENCRYPT_TIMEOUT_MS = 120_000;

export interface Reencryption {
  /** How many rows were written anew. */
  changed: number;
  /** Names what was deleted because no key could read it. */
  discarded: string[];
}

/** One row's secrets. */
interface Holder {
  title: string;
  /** Says whether the row changed. */
  reencrypt(): Promise<boolean>;
  discard(): Promise<unknown>;
}

/** The secrets in the database: the mask key, webhooks' URLs and secrets, and sources' passwords and keys. */
export class StoredSecrets {
  constructor(
    private readonly db: PrismaClient,
    readonly keyring: Keyring,
  ) {}

  /** The installation's key for hash masks, which is made at the first call. */
  async maskKey(): Promise<string> {
    const where = { name: MASK_KEY };
    const row = await this.db.secret.findUnique({ where });
    if (row) return this.keyring.decrypt(row.value, 'mask key');
    const value = this.keyring.encrypt(randomBytes(32).toString('hex'), 'mask key');
    await this.db.secret.createMany({ data: { ...where, value }, skipDuplicates: true });
    return this.maskKey();
  }

  encryptSource(source: Source): Prisma.InputJsonObject {
    return encryptSource(storableJson(source), this.keyring);
  }

  decryptSource(stored: unknown): Source {
    return sourceSchema.parse(decryptSource(stored, this.keyring));
  }

  /** Brings every secret under the first key. One that no key can read fails the whole, unless it may be discarded. */
  async reencrypt({ discardUnreadable = false } = {}): Promise<Reencryption> {
    const outcome = await this.db.$transaction(
      async (tx) => {
        // Processes that start together take turns.
        await tx.$executeRaw`LOCK TABLE secrets IN SHARE ROW EXCLUSIVE MODE`;
        const outcome: Reencryption = { changed: 0, discarded: [] };
        for (const holder of await this.holders(tx)) {
          try {
            if (await holder.reencrypt()) outcome.changed++;
          } catch (error) {
            if (!discardUnreadable || !(error instanceof UnreadableSecretError)) throw error;
            await holder.discard();
            outcome.discarded.push(holder.title);
          }
        }
        if (outcome.changed > 0)
          await tx.secret.createMany({ data: { name: PURGE_DUE, value: '' }, skipDuplicates: true });
        return outcome;
      },
      { timeout: REENCRYPT_TIMEOUT_MS, maxWait: REENCRYPT_TIMEOUT_MS },
    );
    // With a mask key always there, a process that has another key fails as it starts.
    await this.maskKey();
    return outcome;
  }

  /** Each update names the value that it replaces, so that a change which a running replica makes meanwhile stays. */
  private async holders(tx: Prisma.TransactionClient): Promise<Holder[]> {
    const { keyring } = this;
    const maskKeys = (await tx.secret.findMany({ where: { name: MASK_KEY } })).map((where): Holder => ({
      title: 'the mask key',
      reencrypt: async () => {
        const data = { value: keyring.reencrypt(where.value, 'mask key') };
        return data.value !== where.value && (await tx.secret.updateMany({ where, data })).count > 0;
      },
      discard: () => tx.secret.deleteMany({ where }),
    }));
    const webhooks = (await tx.webhook.findMany({ select: { name: true, url: true, secret: true } })).map(
      ({ name, url, secret }): Holder => ({
        title: `the webhook ${name}`,
        reencrypt: async () => {
          const data = {
            url: keyring.reencrypt(url, 'webhook URL'),
            secret: keyring.reencrypt(secret, 'webhook secret'),
          };
          if (data.url === url && data.secret === secret) return false;
          return (await tx.webhook.updateMany({ where: { name, url, secret }, data })).count > 0;
        },
        discard: () => tx.webhook.deleteMany({ where: { name } }),
      }),
    );
    const select = { id: true, name: true, version: true, source: true };
    const ingestions = (await tx.ingestion.findMany({ select })).map(
      ({ id, name, version, source }): Holder => ({
        title: `the password and keys of the ingestion ${name}`,
        reencrypt: async () => {
          const data = { source: encryptSource(source, keyring) };
          if (isDeepStrictEqual(data.source, source)) return false;
          return (await tx.ingestion.updateMany({ where: { id, version }, data })).count > 0;
        },
        discard: () =>
          tx.ingestion.updateMany({ where: { id }, data: { source: dropSourceSecrets(source) } }),
      }),
    );
    return [...maskKeys, ...webhooks, ...ingestions];
  }
}
