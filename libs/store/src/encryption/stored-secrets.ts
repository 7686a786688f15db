import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { sourceSchema, type Source } from '@laketender/contracts/ingestion-sources';
import type { Prisma, PrismaClient } from '../generated/client.ts';
import { storableJson } from '../text/storable.ts';
import { UnreadableSecretError, type Keyring } from './keyring.ts';
import { PURGE_DUE } from './purge.ts';
import { decryptSource, dropSourceSecrets, encryptSource } from './source-secrets.ts';

const MASK_KEY = 'masks';
const REENCRYPT_TIMEOUT_MS = 120_000;

export interface Reencryption {
  /** How many rows were rewritten. */
  changed: number;
  /** The titles of the secrets that were deleted because no key could decrypt them. */
  discarded: string[];
}

/** One row's secrets. */
interface SecretRow {
  title: string;
  /** Re-encrypts the row's secrets. Returns whether the row changed. */
  reencrypt(): Promise<boolean>;
  discard(): Promise<unknown>;
}

/** A table whose rows each have one encrypted text of settings. */
interface SettingsTable {
  findMany(): Promise<{ name: string; settings: string }[]>;
  updateMany(change: {
    where: { name: string; settings: string };
    data: { settings: string };
  }): Promise<{ count: number }>;
  deleteMany(filter: { where: { name: string } }): Promise<unknown>;
}

/** The secrets in the database: the mask key, and those of webhooks, sources, storages and metastores. */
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

  /**
   * Re-encrypts every secret with the first key. A secret that no key can decrypt fails the whole
   * transaction, unless `discardUnreadable` is set.
   */
  async reencrypt({ discardUnreadable = false } = {}): Promise<Reencryption> {
    const outcome = await this.db.$transaction(
      async (tx) => {
        // Processes that start together take turns.
        await tx.$executeRaw`LOCK TABLE secrets IN SHARE ROW EXCLUSIVE MODE`;
        const outcome: Reencryption = { changed: 0, discarded: [] };
        for (const row of await this.rowsWithSecrets(tx)) {
          try {
            if (await row.reencrypt()) outcome.changed++;
          } catch (error) {
            if (!discardUnreadable || !(error instanceof UnreadableSecretError)) throw error;
            await row.discard();
            outcome.discarded.push(row.title);
          }
        }
        if (outcome.changed > 0)
          await tx.secret.createMany({ data: { name: PURGE_DUE, value: '' }, skipDuplicates: true });
        return outcome;
      },
      { timeout: REENCRYPT_TIMEOUT_MS, maxWait: REENCRYPT_TIMEOUT_MS },
    );
    // Make sure that a mask key is always stored, so that a process with the wrong key fails as it starts.
    await this.maskKey();
    return outcome;
  }

  /**
   * Lists the rows that hold secrets. Each update is conditional on the value that it replaces, so that it
   * does not overwrite a change which a running replica makes meanwhile.
   */
  private async rowsWithSecrets(tx: Prisma.TransactionClient): Promise<SecretRow[]> {
    const { keyring } = this;
    const maskKeys = (await tx.secret.findMany({ where: { name: MASK_KEY } })).map((where): SecretRow => ({
      title: 'the mask key',
      reencrypt: async () => {
        const data = { value: keyring.reencrypt(where.value, 'mask key') };
        return data.value !== where.value && (await tx.secret.updateMany({ where, data })).count > 0;
      },
      discard: () => tx.secret.deleteMany({ where }),
    }));
    const webhooks = (await tx.webhook.findMany({ select: { name: true, url: true, secret: true } })).map(
      ({ name, url, secret }): SecretRow => ({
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
      ({ id, name, version, source }): SecretRow => ({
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
    const settingsRows = async (kind: 'storage' | 'metastore', table: SettingsTable): Promise<SecretRow[]> =>
      (await table.findMany()).map(({ name, settings }) => ({
        title: `the ${kind} ${name}`,
        reencrypt: async () => {
          const data = { settings: keyring.reencrypt(settings, `${kind} setting`) };
          return (
            data.settings !== settings &&
            (await table.updateMany({ where: { name, settings }, data })).count > 0
          );
        },
        discard: () => table.deleteMany({ where: { name } }),
      }));
    const storages = await settingsRows('storage', tx.storage);
    const metastores = await settingsRows('metastore', tx.metastore);
    return [...maskKeys, ...webhooks, ...ingestions, ...storages, ...metastores];
  }
}
