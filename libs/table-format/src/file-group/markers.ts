import { joinPath } from '@laketender/storage/storage';

/** Hudi rolls a write back by its markers: empty files, each made before the data file that it names. */
export const MARKERS_ROOT = '.hoodie/.temp';

/**
 * `CREATE` is for a new file group, `MERGE` for a new base file of an existing file group, and `APPEND` for a
 * log of table version 6.
 */
export type MarkerKind = 'CREATE' | 'MERGE' | 'APPEND';

export function markerFolderOf(instantTime: string): string {
  return joinPath(MARKERS_ROOT, instantTime);
}

export function markerPathOf(instantTime: string, dataPath: string, kind: MarkerKind): string {
  return joinPath(markerFolderOf(instantTime), `${dataPath}.marker.${kind}`);
}
