import { randomUUID } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { DamagedFileError } from '@laketender/common/errors';
import { identifier, text } from '@laketender/engine/duckdb/sql';
import {
  fileNameOf,
  joinPath,
  OWN_FOLDER,
  type Storage,
  type WritableStorage,
} from '@laketender/storage/storage';
import type { Binder } from '../analysis/binder.ts';
import type { Delta } from '../incremental/delta.ts';
import type { DeltaQueryBuilder } from '../incremental/delta-query.ts';
import type { Summary } from './summary.ts';

/** The file in which a derived table stores its summary's groups. Such a file is never changed. */
export interface GroupsFile {
  name: string;
  crc: number;
  /** A digest of what the file's columns mean. */
  layout: string;
}

const FOLDER = `${OWN_FOLDER}/groups`;

/** Loads a groups file into the sandbox, and returns the name of a view over it. */
export async function loadGroups(
  binder: Binder,
  summary: Summary,
  storage: Storage,
  file: GroupsFile,
  view = binder.sandbox.newName('groups'),
): Promise<string> {
  const path = joinPath(FOLDER, fileNameOf(file.name));
  const bytes = (await storage.stat(path)) ? await storage.read(path) : null;
  if (!bytes || crc32(bytes) !== file.crc)
    throw new DamagedFileError(storage.describe(path), bytes ? 'its checksum is wrong' : 'it is missing');
  const { sandbox } = binder;
  const copy = join(sandbox.stagingFolder, `${randomUUID()}.parquet`);
  await writeFile(copy, bytes);
  const columns = (await summary.layout(binder)).map(
    ({ name, type }) => `CAST(${name} AS ${type}) AS ${name}`,
  );
  await sandbox.run(
    `CREATE VIEW ${identifier(view)} AS SELECT ${columns.join(', ')} FROM read_parquet(${text(copy)})`,
  );
  return view;
}

export async function saveGroups(
  binder: Binder,
  summary: Summary,
  storage: WritableStorage,
  groups: string,
): Promise<GroupsFile> {
  const name = `${randomUUID()}.parquet`;
  const copy = join(binder.sandbox.stagingFolder, name);
  const columns = (await summary.layout(binder)).map(
    (each) => `CAST(${each.name} AS ${each.stored}) AS ${each.name}`,
  );
  await binder.sandbox.run(
    `COPY (SELECT ${columns.join(', ')} FROM ${identifier(groups)}) TO ${text(copy)} (FORMAT parquet, COMPRESSION snappy, WRITE_BLOOM_FILTER false)`,
  );
  const bytes = await readFile(copy);
  await storage.write(joinPath(FOLDER, name), bytes);
  return { name, crc: crc32(bytes), layout: await summary.digest(binder) };
}

/**
 * Deletes every groups file except `kept`. If that removes the file of a concurrent refresh, the next refresh
 * rebuilds it.
 */
export async function deleteOldGroupsFiles(
  storage: WritableStorage,
  kept: (GroupsFile | undefined)[],
): Promise<void> {
  for (const name of await storage.listNames(FOLDER))
    if (!kept.some((file) => file?.name === name)) await storage.delete(joinPath(FOLDER, name));
}

/** Computes the summary's groups from all its input, and returns the name of the table that holds them. */
export async function buildGroups(
  binder: Binder,
  deltaQueries: DeltaQueryBuilder,
  summary: Summary,
): Promise<string> {
  const name = binder.sandbox.newName('groups');
  await binder.sandbox.run(
    `CREATE TABLE ${identifier(name)} AS ${summary.groupsOf(await deltaQueries.sqlOf(summary.input))}`,
  );
  return name;
}

/**
 * Applies a change of the input to the groups. Returns the names of three relations: `all` the new groups,
 * and the affected groups after (`plus`) and before (`minus`) the change.
 */
export async function changeGroups(
  binder: Binder,
  deltaQueries: DeltaQueryBuilder,
  summary: Summary,
  old: string,
  input: Delta,
): Promise<Delta & { all: string; reread: number }> {
  const { sandbox } = binder;
  const { totals, keyNames } = summary;
  const names = ['groups', 'touched', 'before', 'lost'].map((kind) => sandbox.newName(kind));
  const [all, touched, before, lost] = names.map(identifier) as [string, string, string, string];
  const isAmong = (rows: string): string => {
    const key = `hash(${['0', ...keyNames].join()})`;
    return `${key} IN (SELECT ${key} FROM ${rows})`;
  };
  const plus = identifier(input.plus);
  const minus = identifier(input.minus);
  const sides = {
    old: `FROM ${before}`,
    plus: summary.groupsOf(`FROM ${plus}`),
    minus: summary.groupsOf(`FROM ${minus}`),
  };
  const tagged = Object.entries(sides).map(([side, rows]) => `SELECT *, '${side}' AS side FROM (${rows})`);
  const spread = totals.flatMap(({ name }) =>
    Object.keys(sides).map((side) => `first(${name}) FILTER (side = '${side}') AS ${side}_${name}`),
  );
  const isLost = totals.flatMap((total) => (total.isLost ? `(${total.isLost})` : [])).join(' OR ') || 'false';
  const [[reread] = []] = await sandbox.run(`
    CREATE TABLE ${before} AS FROM ${identifier(old)} WHERE ${isAmong(`(FROM ${plus} UNION ALL FROM ${minus})`)};
    CREATE TABLE ${touched} AS FROM ${before} LIMIT 0;
    INSERT INTO ${touched} SELECT ${[...keyNames, ...totals.map(({ merged }) => merged)].join(', ')}
      FROM (SELECT ${[...keyNames, ...spread].join(', ')} FROM (${tagged.join(' UNION ALL ')}) GROUP BY ${keyNames.join() || '()'});
    DELETE FROM ${touched} WHERE n = 0 AND ${keyNames.length > 0};
    CREATE TABLE ${lost} AS FROM ${touched} WHERE ${isLost};
    CREATE VIEW ${all} AS FROM ${identifier(old)} WHERE NOT ${isAmong(before)} UNION ALL FROM ${touched};
    SELECT count(*) FROM ${lost}`);
  if (reread) {
    const rows = await deltaQueries.sqlOf(
      await deltaQueries.narrowed(summary.input, summary.report.scope, summary.keys, names[3]!),
    );
    await sandbox.run(
      `DELETE FROM ${touched} WHERE ${isAmong(lost)}; INSERT INTO ${touched} ${summary.groupsOf(rows)}`,
    );
  }
  return { all: names[0]!, plus: names[1]!, minus: names[2]!, reread: Number(reread) };
}
