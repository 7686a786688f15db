import { groupBy } from '@laketender/common/group-by';

export function joinKey(...paths: string[]): string {
  const parts = paths.flatMap((path) => path.split('/'));
  return parts.filter((part) => part !== '' && part !== '.').join('/');
}

export function folderKey(key: string): string {
  return key === '' ? '' : `${key}/`;
}

export function parentOf(key: string): string {
  return key.slice(0, Math.max(0, key.lastIndexOf('/')));
}

/**
 * Sorts keys into waves that can each be deleted at once: the files, and then the folders' markers from the
 * deepest up. A store with real folders refuses to delete one that is not empty.
 */
export function inDeletionOrder(keys: string[]): string[][] {
  const depthOf = (key: string): number =>
    key.endsWith('/') ? key.split('/').length : Number.MAX_SAFE_INTEGER;
  return [...groupBy(keys, depthOf)].sort(([a], [b]) => b - a).map(([, wave]) => wave);
}
