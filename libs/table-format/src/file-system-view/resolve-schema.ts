import { parsing, RefusedError, UnsupportedError } from '@laketender/common/errors';
import { joinPath, withFile } from '@laketender/storage/storage';
import { parseSchema, type TableSchema } from '../avro/table-schema.ts';
import { readCommittedBlocks } from '../file-group/committed-blocks.ts';
import type { FileSlice } from '../file-group/file-slice.ts';
import { readParquetFooter } from '../parquet/footer.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { compareText } from '../timeline/instant.ts';

/**
 * The operation types of table services. A service's commit repeats the schema that it saw when it began,
 * which a write may have changed since.
 */
const SERVICES = ['COMPACT', 'CLUSTER', 'LOG_COMPACT', 'INDEX'];
export const SCHEMA_ON_READ_KEY = 'latest_schema';
const SCHEMA_HISTORY = '.hoodie/.schema';

/** The table's schema as its last write left it, or null if it has none yet. It may lack the meta fields. */
export async function resolveSchema(table: HudiTable, slices: FileSlice[]): Promise<TableSchema | null> {
  await refuseRenamedColumns(table);
  return (await declaredSchemaOf(table)) ?? (await schemaOfFiles(table, slices));
}

/**
 * Returns the schema that the commits or the properties state. It does not check that old files can be read
 * with that schema.
 */
export async function declaredSchemaOf(table: HudiTable): Promise<TableSchema | null> {
  return (await schemaOfCommits(table)) ?? schemaOfProperties(table);
}

/**
 * The schema with column ids that schema-on-read keeps in each commit, and the instant at which it last
 * changed.
 */
export async function schemaOnReadOf({
  timeline,
}: HudiTable): Promise<{ text: string; since: string } | null> {
  for (const instant of timeline.completedWrites.toReversed()) {
    const { extraMetadata, operationType } = await timeline.commitMetadata(instant);
    const text = extraMetadata[SCHEMA_ON_READ_KEY];
    // The version is an instant time, which a JSON parser would round.
    if (text) return { text, since: /"version_id"\s*:\s*(\d+)/.exec(text)?.[1] ?? '' };
    if (extraMetadata.schema && !SERVICES.includes(operationType)) break;
  }
  return null;
}

export function schemaOfProperties({ config, storage }: HudiTable): TableSchema | null {
  const text = config.properties.get('hoodie.table.create.schema');
  return text ? parseSchema(text, storage.describe('.hoodie/hoodie.properties')) : null;
}

async function schemaOfCommits({ timeline, storage }: HudiTable): Promise<TableSchema | null> {
  let ofService: TableSchema | null = null;
  for (const instant of timeline.completedWrites.toReversed()) {
    const { extraMetadata, operationType } = await timeline.commitMetadata(instant);
    // A write without rows can record the schema `null`, or a record without fields.
    if (!extraMetadata.schema?.startsWith('{')) continue;
    const schema = parseSchema(extraMetadata.schema, storage.describe(timeline.pathOf(instant)));
    if (schema.fields.length === 0) continue;
    if (!SERVICES.includes(operationType)) return schema;
    ofService ??= schema;
  }
  return ofService;
}

async function schemaOfFiles(
  { storage, timeline }: HudiTable,
  slices: FileSlice[],
): Promise<TableSchema | null> {
  let newest: { instant: string; path: string; text: string } | undefined;
  const offer = (instant: string, path: string, text: string | undefined): void => {
    if (text && instant > (newest?.instant ?? '')) newest = { instant, path, text };
  };
  for (const slice of slices) {
    if (slice.baseFile) {
      const path = joinPath(slice.partition, slice.baseFile.name);
      const { keyValues } = await withFile(storage, path, readParquetFooter);
      offer(slice.baseInstant, path, keyValues.get('parquet.avro.schema'));
    }
    const { blocks } = await readCommittedBlocks(storage, slice, (time) => timeline.isCommitted(time));
    for (const { instant, path, header } of blocks)
      if (header.isPartial !== 'true') offer(instant, path, header.schema);
  }
  if (newest) return parseSchema(newest.text, storage.describe(newest.path));
  if (slices.length === 0) return null;
  throw new RefusedError(
    `${storage.location}: no commit, property or data file holds the table's Avro schema.`,
  );
}

interface HistoryType {
  fields?: { id: number; name: string; type: HistoryType | string }[];
  element?: HistoryType | string;
  value?: HistoryType | string;
}

/**
 * Refuses a table with renamed columns. We match columns by name, and with `hoodie.schema.on.read.enable`, a
 * name can move from one column to another.
 */
async function refuseRenamedColumns({ storage }: HudiTable): Promise<void> {
  const names = (await storage.listNames(SCHEMA_HISTORY)).filter((name) =>
    /^[\d_]+\.schemacommit$/.test(name),
  );
  const newest = names.sort(compareText).at(-1);
  if (newest === undefined) return;
  const file = storage.describe(joinPath(SCHEMA_HISTORY, newest));
  const text = (await storage.read(joinPath(SCHEMA_HISTORY, newest))).toString();
  parsing(file, 'its schema history', () => {
    const nameOfId = new Map<number, string>();
    const idOfName = new Map<string, number>();
    const { schemas = [] } = JSON.parse(text || '{}') as { schemas?: HistoryType[] };
    for (const [id, name] of schemas.flatMap((schema) => namedIds(schema, ''))) {
      if ((nameOfId.get(id) ?? name) !== name || (idOfName.get(name) ?? id) !== id) {
        throw new UnsupportedError(
          `${file}: the column ${name} was renamed, or dropped and added again, through schema-on-read. ` +
            'That is not supported.',
        );
      }
      nameOfId.set(id, name);
      idOfName.set(name, id);
    }
  });
}

function namedIds(type: HistoryType | string | undefined, prefix: string): [number, string][] {
  if (typeof type !== 'object') return [];
  return (
    type.fields?.flatMap((field): [number, string][] => [
      [field.id, prefix + field.name],
      ...namedIds(field.type, `${prefix}${field.name}.`),
    ]) ?? namedIds(type.element ?? type.value, prefix)
  );
}
