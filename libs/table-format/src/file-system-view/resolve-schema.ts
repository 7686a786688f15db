import { RefusedError, UnsupportedError } from '@laketender/common/errors';
import { joinPath, withFile } from '@laketender/storage/storage';
import { parseSchema, type TableSchema } from '../avro/table-schema.ts';
import { readCommittedBlocks } from '../file-group/committed-blocks.ts';
import type { FileSlice } from '../file-group/file-slice.ts';
import { readParquetFooter } from '../parquet/footer.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { parseSchemaVersion, type SchemaVersion } from '../table/schema-history.ts';

/**
 * The operation types of table services. A service's commit repeats the schema that it saw when it began,
 * which a write may have changed since.
 */
const SERVICES = ['COMPACT', 'CLUSTER', 'LOG_COMPACT', 'INDEX'];
export const SCHEMA_ON_READ_KEY = 'latest_schema';

/** The table's schema as its last write left it, or null if it has none yet. It may lack the meta fields. */
export async function resolveSchema(table: HudiTable, slices: FileSlice[]): Promise<TableSchema | null> {
  return (await declaredSchemaOf(table)) ?? (await schemaOfFiles(table, slices));
}

/**
 * Returns the schema that the commits or the properties state. It does not check that old files can be read
 * with that schema.
 */
export async function declaredSchemaOf(table: HudiTable): Promise<TableSchema | null> {
  return (await schemaOfCommits(table)) ?? schemaOfProperties(table);
}

/** Returns the schema with column ids that schema-on-read keeps in each commit, as the last write left it. */
export async function schemaOnReadOf({
  timeline,
  storage,
}: HudiTable): Promise<{ text: string; version: SchemaVersion } | null> {
  let ofService: { text: string; version: SchemaVersion } | null = null;
  for (const instant of timeline.completedWrites.toReversed()) {
    const { extraMetadata, operationType } = await timeline.commitMetadata(instant);
    const text = extraMetadata[SCHEMA_ON_READ_KEY];
    const found = text
      ? { text, version: parseSchemaVersion(text, storage.describe(timeline.pathOf(instant))) }
      : null;
    if (SERVICES.includes(operationType)) ofService ??= found;
    else if (found || extraMetadata.schema) return found;
  }
  return ofService;
}

/**
 * Returns the state of the table whose schema the files of the plan `time` must have. Under schema-on-read,
 * Hudi assumes that a base file has the schema in force at its instant, so later changes are left out.
 */
export async function tableForSchemaAt(table: HudiTable, time: string): Promise<HudiTable> {
  const since = (await schemaOnReadOf(table))?.version.since;
  if (since === undefined || since <= BigInt(time)) return table;
  const timeline = table.timeline.withInstants(table.timeline.instants.filter((each) => each.time < time));
  for (const instant of timeline.completedWrites.toReversed()) {
    const { extraMetadata, operationType } = await timeline.commitMetadata(instant);
    if (extraMetadata.schema?.startsWith('{') && !SERVICES.includes(operationType))
      return { ...table, timeline };
  }
  throw new UnsupportedError(
    `${table.storage.location}: schema-on-read changed the schema at ${since}, after the plan ${time} was ` +
      'made, and no active commit has the schema of that time. Let Hudi run that plan.',
  );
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
