import { RefusedError } from '@laketender/common/errors';
import { readContainer } from '@laketender/table-format/avro/container';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';

/** The fields that name files, in the plans of compactions, clusterings, cleans and rollbacks. */
const PATH_FIELDS = new Set([
  'dataFilePath',
  'deltaFilePaths',
  'filePath',
  'filesToBeDeleted',
  'logBlocksToBeDeleted',
]);
const ABSOLUTE = /^(?:[a-z][a-z0-9+.-]*:)?(?:\/\/([^/]*))?(\/.*)$/is;

/**
 * Refuses a plan that names files outside the table. Hudi uses a plan's paths unchanged, so in a copy of a
 * table it would read or delete the original's files.
 */
export async function refuseOutsidePaths({ storage, timeline }: HudiTable, instant: Instant): Promise<void> {
  const file = timeline.pathOf(instant, 'requested');
  const bytes = await storage.read(file);
  if (bytes.length === 0) return;
  const outside = pathsIn(readContainer(bytes, storage.describe(file))).find(
    (path) => !isInside(storage.location, path),
  );
  if (outside === undefined) return;
  throw new RefusedError(
    `${storage.describe(file)} names ${JSON.stringify(outside)}, which is outside the table, and Hudi would ` +
      'take that path as it stands. Use the native engine, or give the table under the path that the plan has.',
  );
}

function pathsIn(value: unknown, field = ''): string[] {
  if (typeof value === 'string') return PATH_FIELDS.has(field) ? [value] : [];
  if (Array.isArray(value)) return value.flatMap((item) => pathsIn(item, field));
  if (typeof value !== 'object' || value === null) return [];
  if (PATH_FIELDS.has(field)) return Object.keys(value);
  return Object.entries(value).flatMap(([name, member]) => pathsIn(member, name));
}

function isInside(location: string, path: string): boolean {
  if (path.split('/').includes('..')) return false;
  const [, host = '', absolute] = ABSOLUTE.exec(path) ?? [];
  if (absolute === undefined) return true;
  const [, rootHost = '', folder = ''] = ABSOLUTE.exec(location.replace(/\/?$/, '/')) ?? [];
  return [rootHost, ''].includes(host) && absolute.startsWith(folder);
}
