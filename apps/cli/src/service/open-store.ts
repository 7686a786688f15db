import { Store } from '@laketender/store';
import { installation } from './installation.ts';
import { type Lifetime } from './lifetime.ts';
import { log } from './log.ts';

export async function openStore(
  urls: { databaseUrl: string; redisUrl?: string },
  lifetime: Lifetime,
): Promise<Store> {
  const store = await Store.open({ ...urls, migrationsFolder: installation.migrationsFolder, log });
  lifetime.defer(() => store.close());
  return store;
}
