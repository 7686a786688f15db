import type { CommitMetadata } from '@laketender/table-format/timeline/commit-metadata';

// A compaction's commit records how many rows each base file keeps for returning keys, in addition to the
// merged rows.

const KEY = 'laketender.keptRows';

/** Returns the entry for the commit's extra metadata. Each path is relative to the table. */
export function recordOfKeptRows(rowsByPath: [string, number][]): Record<string, string> {
  return rowsByPath.length > 0 ? { [KEY]: JSON.stringify(Object.fromEntries(rowsByPath)) } : {};
}

export function keptRowsOf({ extraMetadata }: CommitMetadata): Map<string, number> {
  return new Map(Object.entries(JSON.parse(extraMetadata[KEY] ?? '{}') as Record<string, number>));
}
