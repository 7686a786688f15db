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

/** One way to derive a partition's values from its path. */
interface Reading {
  /** Whether a folder loses all up to its first `=`, and not only the name of its key. */
  stripsAnyName: boolean;
  decodes: boolean;
}

/**
 * Returns the partitions for these paths. Refuses an entry whose own partitions show that its sync tool derives values
 * in another way, and two paths with the same values, since queries would then miss rows.
 */
export function partitionsAt(
  paths: string[],
  entry: Entry,
  registered: Registered,
  { isUrlEncoded, isHiveStyle }: { isUrlEncoded: boolean; isHiveStyle: boolean },
): Partition[] {
  const keys = entry.partitionKeys.map(({ name }) => name);
  const name = `${entry.database}.${entry.name}`;
  const refuse = (path: string): never => {
    throw new RefusedError(
      `Cannot tell the values of ${keys.join(', ')} in ${name} from a path such as ${path}, so new partitions ` +
        "are left to the writers' own sync.",
    );
  };
  const valuesAt = (path: string, reading: Reading): string[] =>
    valuesIn(path, keys, reading) ?? refuse(path);
  const firstMisfit = (reading: Reading): string | undefined =>
    [...registered].find(([path, { values }]) => !isDeepStrictEqual(values, valuesAt(path, reading)))?.[0];
  // Hudi's sync tool strips any name, and its older releases leave the values of an encoded path as they are.
  const readings = [isHiveStyle, true].flatMap((stripsAnyName) =>
    [isUrlEncoded, false].map((decodes) => ({ stripsAnyName, decodes })),
  );
  const reading =
    readings.find((each) => firstMisfit(each) === undefined) ?? refuse(firstMisfit(readings[0]!)!);

  const pathsByValues = new Map([...registered].map(([path, { values }]) => [JSON.stringify(values), path]));
  const root = locationOf(entry).replace(/\/+$/, '');
  return paths.map((path) => {
    const values = valuesAt(path, reading);
    const rival = pathsByValues.get(JSON.stringify(values));
    if (rival !== undefined)
      throw new RefusedError(
        `The folders ${rival} and ${path} have the same values in ${name}, which can hold only one of them.`,
      );
    pathsByValues.set(JSON.stringify(values), path);
    return { values, location: `${root}/${path}` };
  });
}

/** As Hudi's extractors: a folder for each key, with or without `KEY=`, or one key whose folders are joined by `-`. */
function valuesIn(path: string, keys: string[], { stripsAnyName, decodes }: Reading): string[] | undefined {
  const values = path.split('/').map((folder) => {
    const [name = ''] = folder.split('=');
    const isNamed = name !== folder && (stripsAnyName || keys.includes(name.toLowerCase()));
    return isNamed ? folder.slice(name.length + 1) : folder;
  });
  const joined = keys.length === 1 ? [values.join('-')] : values;
  return joined.length === keys.length
    ? joined.map((value) => (decodes ? unescape(value) : value))
    : undefined;
}
