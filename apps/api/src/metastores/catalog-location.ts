import type { TableRoots } from '@laketender/security/table-roots';
import { locationsOfBasePath } from '@laketender/storage/location';

/** Returns the real path or canonical URL of a location as a catalog spells it, and refuses one outside the roots. */
export function resolveCatalogLocation(roots: TableRoots, location: string): Promise<string> {
  // Of the ways to read a URL, the last is Hadoop's, which escapes nothing.
  return roots.resolve(locationsOfBasePath(location).at(-1)!);
}
