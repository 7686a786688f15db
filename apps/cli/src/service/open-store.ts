import { Store, type StoreOptions } from '@laketender/store';
import { installation } from './installation.ts';
import { type Lifetime } from './lifetime.ts';
import { log } from './log.ts';
import { timeoutIn } from './variables.ts';

export async function openStore(
  options: Omit<StoreOptions, 'databaseTimeoutMs' | 'migrationsFolder' | 'log'>,
  lifetime: Lifetime,
): Promise<Store> {
  const store = await Store.open({
    ...options,
    databaseTimeoutMs: timeoutIn('LAKETENDER_DATABASE_TIMEOUT_SECONDS'),
    migrationsFolder: installation.migrationsFolder,
    log,
  });
  lifetime.defer(() => store.close());
  return store;
}
