import { parsing } from '@laketender/common/errors';
import { joinPath, type WritableStorage } from '@laketender/storage/storage';
import type { HudiTable } from './hudi-table.ts';
import { compareText } from '../timeline/instant.ts';

// Under schema-on-read, each write stores every version of the schema so far in a file of its own. Hudi reads
// the newest of those files whose write is completed and still in the active timeline.

const FOLDER = '.hoodie/.schema';
const FILE_NAME = /^(\d+)(?:_\d+)?\.schemacommit$/;

/** A column or a nested field. Its id stays the same when it is renamed. */
export interface IdentifiedField {
  id: number;
  name: string;
  /** The fields of the record that this field holds, also inside lists and maps. */
  fields: IdentifiedField[];
}

export interface SchemaVersion {
  /** The instant from which the version is in force. It is 0 for the schema before the first ALTER TABLE. */
  since: bigint;
  fields: IdentifiedField[];
}

interface StoredType {
  version_id?: string;
  fields?: { id: number; name: string; type: StoredType | string }[];
  element?: StoredType | string;
  value?: StoredType | string;
}

/** Returns the versions of the table's schema, oldest first. A table without schema-on-read has none. */
export async function readSchemaHistory(table: HudiTable): Promise<SchemaVersion[]> {
  const { storage, timeline } = table;
  const files = await historyFilesOf(table);
  // A past state of the table can be older than every file that is left. A later file has its versions too,
  // among others that do not count, as those of a failed ALTER TABLE do not.
  const file = files.findLast(({ time }) => timeline.isCommitted(time)) ?? files.at(-1);
  if (!file) return [];
  const text = (await storage.read(file.path)).toString();
  return parsing(storage.describe(file.path), 'its schema history', () => {
    const { schemas = [] } = parseExactly(text || '{}') as { schemas?: StoredType[] };
    return schemas
      .map(versionOf)
      .filter(
        ({ since }) => timeline.isCommitted(file.time) || since === 0n || timeline.isCommitted(String(since)),
      )
      .sort((a, b) => Number(a.since - b.since));
  });
}

/** Parses the schema with column ids that a commit holds. `file` names the commit, for messages. */
export function parseSchemaVersion(text: string, file: string): SchemaVersion {
  return parsing(file, 'its schema with column ids', () => versionOf(parseExactly(text) as StoredType));
}

/** Returns the version with which Hudi reads the files and log blocks of an instant. */
export function versionAt(history: SchemaVersion[], time: string): SchemaVersion | undefined {
  return history.findLast(({ since }) => since <= BigInt(time));
}

/** Returns every name that each column or nested field has had, by its id. */
export function namesOfIds(history: SchemaVersion[]): Map<number, Set<string>> {
  const names = new Map<number, Set<string>>();
  const add = ({ id, name, fields }: IdentifiedField): void => {
    names.set(id, (names.get(id) ?? new Set<string>()).add(name));
    fields.forEach(add);
  };
  for (const { fields } of history) fields.forEach(add);
  return names;
}

/** Returns, for each top-level column that has been renamed, all the names that it has had. */
export async function readRenames(table: HudiTable): Promise<string[][]> {
  const history = await readSchemaHistory(table);
  const names = namesOfIds(history);
  const ids = new Set(history.flatMap(({ fields }) => fields.map(({ id }) => id)));
  return [...ids].map((id) => [...(names.get(id) ?? [])]).filter((each) => each.length > 1);
}

/**
 * Repeats the history for the write `time`, and deletes the files of archived writes. Without that, Hudi would
 * have no history once its own last write is archived.
 */
export async function repeatSchemaHistory(
  table: HudiTable,
  storage: WritableStorage,
  time: string,
): Promise<void> {
  const { timeline } = table;
  const files = await historyFilesOf(table);
  const newest = files.findLast((file) => timeline.isCommitted(file.time));
  if (!newest) return;
  const name = timeline.layout.hasCompletionTimes ? `${time}_${time}` : time;
  await storage.write(joinPath(FOLDER, `${name}.schemacommit`), await storage.read(newest.path));
  for (const file of files)
    if (file !== newest && timeline.isArchived(file.time)) await storage.delete(file.path);
}

async function historyFilesOf({ storage }: HudiTable): Promise<{ time: string; path: string }[]> {
  return (await storage.listNames(FOLDER)).sort(compareText).flatMap((name) => {
    const time = FILE_NAME.exec(name)?.[1];
    return time === undefined ? [] : { time, path: joinPath(FOLDER, name) };
  });
}

/** A version's id is an instant time, which a JSON parser would round. */
function parseExactly(text: string): unknown {
  return JSON.parse(text.replace(/("version_id"\s*:\s*)(-?\d+)/g, '$1"$2"'));
}

function versionOf(schema: StoredType): SchemaVersion {
  return { since: BigInt(schema.version_id ?? 0), fields: fieldsIn(schema) };
}

function fieldsIn(type: StoredType | string | undefined): IdentifiedField[] {
  if (typeof type !== 'object') return [];
  return (
    type.fields?.map(({ id, name, type: inner }) => ({ id, name: String(name), fields: fieldsIn(inner) })) ??
    fieldsIn(type.element ?? type.value)
  );
}
