import { NotATableError, RefusedError } from '@laketender/common/errors';
import type { StorageProvider } from './provider.ts';
import { STORAGE_PROVIDERS } from './registry.ts';
import { schemeOf } from './scheme.ts';

const SCHEMES = STORAGE_PROVIDERS.flatMap(({ schemes }) => schemes.map((scheme) => `${scheme}://`));

/** The forms that a location can take, for help texts and errors. */
export const LOCATION_FORMS = `a folder, or a ${SCHEMES.slice(0, -1).join(', ')} or ${SCHEMES.at(-1)} URL`;

/** Returns the provider of a folder or a URL. Refuses an unknown scheme, and names it in the error. */
export function storageProviderOf(location: string): StorageProvider {
  if (location === '') throw new NotATableError('The path of the table is empty.');
  const scheme = schemeOf(location) ?? 'file';
  const provider = STORAGE_PROVIDERS.find(({ schemes }) => schemes.includes(scheme));
  if (provider) return provider;
  throw new RefusedError(`${location}: ${scheme}:// storage is not supported. Give ${LOCATION_FORMS}.`);
}

/**
 * Returns the canonical form of a location, such as an absolute folder or `s3://BUCKET/PREFIX`. It touches no
 * storage, so it follows no links.
 */
export function normalizeLocation(location: string): string {
  return storageProviderOf(location).normalize(location);
}

/** Returns the locations that a base path, as a writer spells it, can mean. */
export function locationsOfBasePath(basePath: string): string[] {
  const locations = STORAGE_PROVIDERS.flatMap(({ hadoop }) => hadoop.locationsOf(basePath));
  return locations.length > 0 ? [...new Set(locations)] : [basePath];
}
