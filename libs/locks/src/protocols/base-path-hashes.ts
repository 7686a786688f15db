import { storageProviderOf } from '@laketender/storage/location';
import xxhash from 'xxhash-wasm';

/** The seed of Hudi's `HashID`. */
const HASH_SEED = 0xffffffffdabadaban;

/**
 * Hudi's implicit providers name a lock by a hash of the table's path as each writer happens to spell it, and we
 * cannot know how. So this returns the hash of each usual spelling, always in the same order.
 */
export async function basePathHashesOf(location: string): Promise<string[]> {
  const hash = await xxhash();
  return storageProviderOf(location)
    .hadoop.spellingsOf(location)
    .flatMap((root) => [root, `${root}/`])
    .map((spelling) => hash.h64(spelling, HASH_SEED).toString(16).toUpperCase().padStart(16, '0'));
}
