import { isDeepStrictEqual } from 'node:util';
import { RefusedError } from '@laketender/common/errors';
import type { Storage } from '@laketender/storage/storage';
import type { TableSchema } from '@laketender/table-format/avro/table-schema';
import { latestSliceOf } from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { resolveSchema } from '@laketender/table-format/file-system-view/resolve-schema';
import { loadTable, reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import { locationOf, SUFFIXES } from '../hudi-entries.ts';
import type { Entry, EntryChange, Metastore } from '../metastore.ts';
import { newEntryOf, schemaChangeOf } from './definition.ts';
import { partitionsAt, registeredIn, type Registered } from './partitions.ts';

export interface SyncRequest {
  storage: Storage;
  database: string;
  table: string;
  /** Whether missing entries are created. Otherwise only those that exist are kept right. */
  creates: boolean;
  /** Whether a location, as a catalog spells it, is the table's. */
  isOwn(location: string): Promise<boolean>;
}

/** The table at one moment. */
interface TableState {
  table: HudiTable;
  schema: TableSchema;
  /** The partitions that have a live file group. */
  partitions: Set<string>;
}

const LAST_COMMIT = 'last_commit_time_sync';
const LAST_COMPLETION = 'last_commit_completion_time_sync';

/**
 * Makes a table's entries show its columns, its partitions and its last commit, and returns that commit. A table that
 * has no schema yet gets no entry. The writers' own sync may run meanwhile.
 */
export async function syncTable(metastore: Metastore, request: SyncRequest): Promise<string | null> {
  const names = [request.table, ...SUFFIXES.map((suffix) => request.table + suffix)];
  // The catalog is read before the table, so nothing in it is newer than what the table then shows.
  const found = new Map<string, { entry: Entry; registered: Registered }>();
  for (const name of names) {
    const entry = await ownEntryNamed(name, metastore, request);
    if (entry) found.set(name, { entry, registered: await registeredOf(metastore, entry) });
  }
  if (found.size === 0 && !request.creates) {
    throw new RefusedError(
      `The catalog has no entry ${request.database}.${request.table} for ${request.storage.location}.`,
    );
  }
  const state = await stateOf(await loadTable(request.storage));
  if (!state) return null;
  const wanted = state.table.config.type === 'MERGE_ON_READ' ? names : names.slice(0, 1);
  for (const name of wanted.filter((each) => request.creates && !found.has(each)))
    found.set(name, { entry: await createEntry(name, metastore, request, state), registered: new Map() });
  for (const { entry, registered } of found.values()) await syncEntry(metastore, entry, registered, state);
  return state.table.timeline.completedWrites.at(-1)?.time ?? null;
}

/** An entry of another table is never changed. It is refused if it has a name that we are to create. */
async function ownEntryNamed(
  name: string,
  metastore: Metastore,
  request: SyncRequest,
): Promise<Entry | undefined> {
  const entry = await metastore.find(request.database, name);
  if (!entry || (await request.isOwn(locationOf(entry)))) return entry;
  if (!request.creates) return undefined;
  throw new RefusedError(`${request.database}.${name} is the entry of another table. Choose another name.`);
}

async function registeredOf(metastore: Metastore, entry: Entry): Promise<Registered> {
  return registeredIn(entry, entry.partitionKeys.length > 0 ? await metastore.partitionsOf(entry) : []);
}

async function stateOf(table: HudiTable): Promise<TableState | null> {
  const slices = (await listFileGroups(table)).flatMap((group) => latestSliceOf(group) ?? []);
  const schema = await resolveSchema(table, slices);
  if (!schema || schema.fields.length === 0) return null;
  return { table, schema, partitions: new Set(slices.map(({ partition }) => partition)) };
}

async function createEntry(
  name: string,
  metastore: Metastore,
  request: SyncRequest,
  { table, schema }: TableState,
): Promise<Entry> {
  const { database } = request;
  if (table.config.baseFileFormat !== 'PARQUET')
    throw new RefusedError(
      `We create entries only for Parquet tables. Let the writers' sync create ${database}.${name}.`,
    );
  const place = { database, name, location: metastore.spell(table.storage.location) };
  await metastore.create(newEntryOf(place, table.config, schema, name === `${request.table}_ro`));
  // Someone else may have taken the name since we looked.
  const created = await ownEntryNamed(name, metastore, request);
  if (!created) throw new RefusedError(`${database}.${name} was dropped as soon as it was created.`);
  return created;
}

/** The last commit is written last, since Hudi's sync tool skips the partitions of every commit up to it. */
async function syncEntry(
  metastore: Metastore,
  entry: Entry,
  registered: Registered,
  state: TableState,
): Promise<void> {
  // If the writers have synced a commit meanwhile, our state is older than theirs.
  const unlessOvertaken = (change: (current: Entry) => EntryChange | undefined) => (current: Entry) =>
    current.parameters[LAST_COMMIT] === entry.parameters[LAST_COMMIT] ? change(current) : undefined;
  if (schemaChangeOf(entry, state.schema))
    await metastore.alter(
      entry,
      unlessOvertaken((current) => schemaChangeOf(current, state.schema)),
    );
  if (entry.partitionKeys.length > 0) await syncPartitions(metastore, entry, registered, state);
  if (lastCommitChangeOf(entry, state.table))
    await metastore.alter(
      entry,
      unlessOvertaken((current) => lastCommitChangeOf(current, state.table)),
    );
}

async function syncPartitions(
  metastore: Metastore,
  entry: Entry,
  registered: Registered,
  { table, partitions }: TableState,
): Promise<void> {
  const gone = [...registered.keys()].filter((path) => !partitions.has(path));
  if (gone.length > 0) {
    await metastore.dropPartitions(
      entry,
      gone.map((path) => registered.get(path)!),
    );
    // A writer that has filled one of these again saw it in the catalog, and so did not add it.
    const refilled = new Set(
      (await listFileGroups(await reloadTable(table), gone)).map(({ partition }) => partition),
    );
    if (refilled.size > 0)
      await metastore.addPartitions(
        entry,
        [...refilled].map((path) => registered.get(path)!),
      );
  }
  const missing = [...partitions].filter((path) => !registered.has(path));
  if (missing.length === 0) return;
  const isSet = (name: string): boolean =>
    table.config.properties.get(`hoodie.datasource.write.${name}`) === 'true';
  const style = {
    isUrlEncoded: isSet('partitionpath.urlencode'),
    isHiveStyle: isSet('hive_style_partitioning'),
  };
  await metastore.addPartitions(entry, partitionsAt(missing, entry, registered, style));
}

function lastCommitChangeOf({ parameters }: Entry, { timeline }: HudiTable): EntryChange | undefined {
  const last = timeline.completedWrites.at(-1);
  const completion = timeline.completedWrites
    .flatMap(({ completionTime }) => completionTime ?? [])
    .sort()
    .at(-1);
  const wanted = {
    ...parameters,
    ...(last && { [LAST_COMMIT]: last.time }),
    ...(completion && { [LAST_COMPLETION]: completion }),
  };
  return isDeepStrictEqual(wanted, parameters) ? undefined : { parameters: wanted };
}
