import { DamagedFileError, UnsupportedError } from '@laketender/common/errors';
import { isMislabelled } from '@laketender/engine/merge/conform';
import { prepareSlice } from '@laketender/engine/merge/prepare-slice';
import { refuseCustomMerge, shapeOf, type TableShape } from '@laketender/engine/merge/table-shape';
import { joinPath, withFile } from '@laketender/storage/storage';
import { OPERATION_FIELD, type DataType, type Field } from '@laketender/table-format/avro/table-schema';
import { fileGroupKey, latestSliceOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { fieldsOfFooter } from '@laketender/table-format/parquet/file-schema';
import { readParquetFooter, type ParquetFooter } from '@laketender/table-format/parquet/footer';
import type { DiagnosticContext } from '../diagnostic-context.ts';
import { faultIn } from '../run-checks.ts';
import type { Check, Violation } from '../violation.ts';

/** A timestamp in milliseconds that is read as microseconds falls in January 1970, up to the year 2054. */
const END_OF_JANUARY_1970 = 31n * 86_400_000_000n;
const TO_SPARK =
  "Serve the table with the Spark engine, and give it the writers' jars. The engine auto does so by itself.";

/**
 * An example file for each Parquet list encoding that the table has. The Avro schema shows neither encoding.
 */
type ListFiles = Partial<Record<'two' | 'three', string>>;

export const unsafeMerge: Check = {
  rule: 'unsafe-merge',
  isQuick: false,
  async run(context) {
    const table = await context.table();
    const slices = await liveSlicesOf(context);
    let shape: TableShape | null;
    try {
      refuseCustomMerge(table);
      shape = table.config.baseFileFormat === 'PARQUET' ? await shapeOf(table, slices) : null;
    } catch (error) {
      if (!(error instanceof UnsupportedError)) throw error;
      return [unmergeable('table', error)];
    }
    if (!shape) return [];
    const violations: Violation[] = [];
    const lists: ListFiles = {};
    for (const slice of slices) {
      // Damaged files are skipped here, since another rule reports them.
      await faultIn(DamagedFileError, async () => violations.push(...(await ofSlice(shape, slice, lists))));
    }
    const { two, three } = lists;
    return two && three
      ? [...violations, lossless('lists', `${two} has two-level lists, and ${three} three-level ones.`)]
      : violations;
  },
};

export async function liveSlicesOf(context: DiagnosticContext): Promise<FileSlice[]> {
  const { groups } = await context.inventory();
  return groups.flatMap((group) => (group.replacedBy ? null : latestSliceOf(group)) ?? []);
}

async function ofSlice(shape: TableShape, slice: FileSlice, lists: ListFiles): Promise<Violation[]> {
  const { partition, fileId, baseFile } = slice;
  const refusal = await faultIn(UnsupportedError, () => prepareSlice(shape, slice));
  if (refusal) return [unmergeable(fileGroupKey(partition, fileId), refusal)];
  if (!baseFile) return [];
  const path = joinPath(partition, baseFile.name);
  const footer = await withFile(shape.table.storage, path, readParquetFooter);
  if (footer.rowCount === 0) return [];
  const file = shape.table.storage.describe(path);
  const fields = shape.columnNames.resolve(fieldsOfFooter(footer, file), slice.baseInstant, file);
  for (const { type } of fields) if (type.kind === 'array') lists[type.twoLevel ? 'two' : 'three'] ??= path;
  return [
    ...ofOperationField(shape, path, footer),
    ...ofTimestamps(path, footer, mislabelledIn(fields, shape.schema.fields)),
    ...ofTypes(shape, path, fields),
  ];
}

function unmergeable(subject: string, { message }: Error): Violation {
  return {
    subject,
    severity: 'high',
    summary: 'The native engine cannot be sure of merging these rows as the writers mean them.',
    evidence: message,
    cause:
      "The table merges with its users' own classes, or a file has a type that cannot be converted without loss.",
    remedy: TO_SPARK,
  };
}

function ofOperationField({ schema }: TableShape, path: string, { columns }: ParquetFooter): Violation[] {
  const has = (fields: { name: string }[]): boolean => fields.some(({ name }) => name === OPERATION_FIELD);
  if (has(columns) === has(schema.fields)) return [];
  return [
    {
      subject: `operation ${path}`,
      severity: 'information',
      summary: `Only some files have the column ${OPERATION_FIELD}.`,
      evidence: `${path} ${has(columns) ? 'has it, and the newest file does not' : 'lacks it'}.`,
      cause: 'The writers disagree on changelog mode (hoodie.allow.operation.metadata.field).',
      remedy:
        'Give every writer the same setting. Laketender honours the column in every log that has it, while Hudi does so only if the last commit has it.',
    },
  ];
}

/** The dotted paths of the timestamps that are read as milliseconds, since the table's schema says so. */
function mislabelledIn(stored: Field[], wanted: Field[]): string[] {
  return stored.flatMap(({ name, type, storedName = name }) => {
    const to = wanted.find((field) => field.name === name)?.type;
    if (type.kind === 'record' && to?.kind === 'record')
      return mislabelledIn(type.fields, to.fields).map((inner) => `${storedName}.${inner}`);
    return to && isMislabelled(type, to, true) ? [storedName] : [];
  });
}

function ofTimestamps(path: string, { microsRanges }: ParquetFooter, relabelled: string[]): Violation[] {
  return [...microsRanges]
    .filter(([column]) => !relabelled.includes(column))
    .filter(([, { min, max }]) => min >= 0n && max > 0n && max < END_OF_JANUARY_1970)
    .map(([column, { max }]) => ({
      subject: `micros ${path} ${column}`,
      severity: 'high',
      summary: 'All timestamps of a column fall in January 1970.',
      evidence: `In ${path}, ${column} ends at ${new Date(Number(max / 1000n)).toISOString()}. As milliseconds, that is ${new Date(Number(max)).toISOString()}.`,
      cause: 'Some releases of Hudi labelled timestamp-millis values as timestamp-micros.',
      remedy:
        "The table's schema has microseconds too, so Laketender copies the values as they are. If they are milliseconds, write once with Hudi 1.1 or later and a schema that says so.",
    }));
}

function ofTypes({ schema }: TableShape, path: string, fields: Field[]): Violation[] {
  const wanted = new Map(schema.fields.map(({ name, type }) => [name, type]));
  return fields.flatMap(({ name, type }) => {
    const difference = differenceOf(type, wanted.get(name));
    return difference === undefined
      ? []
      : lossless(`type ${path} ${name}`, `In ${path}, ${name} has ${difference}.`);
  });
}

function lossless(subject: string, evidence: string): Violation {
  return {
    subject,
    severity: 'information',
    summary: 'Not all files encode their columns in the same way.',
    evidence,
    cause: 'They were written under an earlier schema, or by a writer with other settings.',
    remedy: 'None is needed. A rewrite converts them without loss.',
  };
}

function differenceOf(found: DataType, wanted: DataType | undefined): string | undefined {
  if (found.kind === 'array' && wanted?.kind === 'array')
    return differenceOf(found.element.type, wanted.element.type);
  if (found.kind === 'map' && wanted?.kind === 'map')
    return differenceOf(found.value.type, wanted.value.type);
  if (found.kind === 'record' && wanted?.kind === 'record') {
    const typeOf = (name: string): DataType | undefined =>
      wanted.fields.find((field) => field.name === name)?.type;
    return found.fields.map(({ name, type }) => differenceOf(type, typeOf(name))).find((each) => each);
  }
  if (
    found.kind === 'decimal' &&
    wanted?.kind === 'decimal' &&
    (found.precision !== wanted.precision || found.scale !== wanted.scale)
  )
    return `decimal(${found.precision},${found.scale}) for decimal(${wanted.precision},${wanted.scale})`;
  if (
    found.kind === 'timestamp' &&
    wanted?.kind === 'timestamp' &&
    !found.int96 &&
    found.unit !== wanted.unit
  )
    return `timestamp-${found.unit} for timestamp-${wanted.unit}`;
  return undefined;
}
