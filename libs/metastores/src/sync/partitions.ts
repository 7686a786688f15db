import { unescape } from 'node:querystring';
import { isDeepStrictEqual } from 'node:util';
import { RefusedError } from '@laketender/common/errors';
import { locationOf, pathIn } from '../hudi-entries.ts';
import type { Entry, Partition } from '../metastore.ts';

/** An entry's partitions that lie in the table, by their paths below it. */
export type Registered = Map<string, Partition>;

export function registeredIn(entry: Entry, partitions: Partition[]): Registered {
  const root = `${pathIn(locationOf(entry))}/`;
  const inside = partitions.filter(({ location }) => pathIn(location).startsWith(root));
  return new Map(inside.map((partition) => [pathIn(partition.location).slice(root.length), partition]));
}

/**
 * Returns the partitions for these paths. Refuses an entry whose own partitions show that its sync tool derives values
 * in another way, since queries would then miss the rows of ours.
 */
export function partitionsAt(
  paths: string[],
  entry: Entry,
  registered: Registered,
  isUrlEncoded: boolean,
): Partition[] {
  const refuse = (path: string): never => {
    throw new RefusedError(
      `Cannot tell the values of ${entry.partitionKeys.map(({ name }) => name).join(', ')} in ${entry.database}.${entry.name} ` +
        `from a path such as ${path}, so new partitions are left to the writers' own sync.`,
    );
  };
  const valuesAt = (path: string, decodes: boolean): string[] =>
    valuesIn(path, entry.partitionKeys.length, decodes) ?? refuse(path);
  const firstMisfit = (decodes: boolean): string | undefined =>
    [...registered].find(([path, { values }]) => !isDeepStrictEqual(values, valuesAt(path, decodes)))?.[0];
  // Older sync tools leave the values of an encoded path as they are.
  const decodes = isUrlEncoded && firstMisfit(true) === undefined;
  const misfit = firstMisfit(decodes);
  if (misfit !== undefined) refuse(misfit);
  const root = locationOf(entry).replace(/\/+$/, '');
  return paths.map((path) => ({ values: valuesAt(path, decodes), location: `${root}/${path}` }));
}

/** As Hudi's extractors: a folder for each key, with or without `KEY=`, or one key whose folders are joined by `-`. */
function valuesIn(path: string, keyCount: number, decodes: boolean): string[] | undefined {
  const values = path.split('/').map((folder) => folder.replace(/^[^=]*=/, ''));
  const joined = keyCount === 1 ? [values.join('-')] : values;
  return joined.length === keyCount ? joined.map((value) => (decodes ? unescape(value) : value)) : undefined;
}
