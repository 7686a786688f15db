import { readSettingsFrom } from '@laketender/storage/settings';
import { UnreadableSecretError } from '@laketender/store/encryption/keyring';
import { Store } from '@laketender/store/store';
import type { Environment, Servers } from './environment.ts';
import { installation } from './installation.ts';
import type { Lifetime } from './lifetime.ts';
import { log } from './log.ts';
import { SettingError } from './setting-error.ts';

const WRONG_KEY_ADVICE =
  'No secret was changed. To rotate, give both keys as NEW,OLD. The key that `up` generates is the file secret-key ' +
  'in its data folder. If the key is lost, see docs/guides/encryption.md.';

export async function openStore(
  servers: Servers,
  { secretKeys, databaseTimeoutMs, discardsUnreadableSecrets }: Environment,
  lifetime: Lifetime,
): Promise<Store> {
  const store = await Store.open({
    ...servers,
    secretKeys,
    databaseTimeoutMs,
    migrationsFolder: installation.migrationsFolder,
    log,
  });
  lifetime.defer(() => store.close());
  await encryptStoredSecrets(store, discardsUnreadableSecrets);
  readSettingsFrom(store.storageSettings.current);
  await store.purgeReplacedValues().catch((error: Error) => {
    log.warn(
      `Cannot clear replaced secrets out of the database's files until the next start: ${error.message}`,
    );
  });
  return store;
}

async function encryptStoredSecrets({ secrets }: Store, discardUnreadable: boolean): Promise<void> {
  const { changed, discarded } = await secrets.reencrypt({ discardUnreadable }).catch((cause: unknown) => {
    if (!(cause instanceof UnreadableSecretError)) throw cause;
    throw new SettingError(`${cause.message} ${WRONG_KEY_ADVICE}`, { cause });
  });
  for (const title of discarded) log.warn(`Deleted ${title}, which no key can decrypt.`);
  if (changed > 0) log.info(`Encrypted the secrets of ${changed} stored rows with the current key.`);
  if (!secrets.keyring.hasKey)
    log.warn('LAKETENDER_SECRET_KEY is not set, so secrets are stored unencrypted.');
}
