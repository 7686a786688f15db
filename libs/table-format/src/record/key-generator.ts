import { UnsupportedError } from '@laketender/common/errors';
import type { DataType, Field } from '../avro/table-schema.ts';
import { listProperty, type TableConfig } from '../properties/table-config.ts';
import { quoted, RecordError, type InputRow } from './change.ts';
import { positionOfColumn } from './column-types.ts';
import { isInputRow } from './json.ts';
import { inColumn } from './record-encoder.ts';
import { TimestampPartition } from './timestamp-partition.ts';
import { textOf } from './values.ts';

export const NULL_PARTITION = '__HIVE_DEFAULT_PARTITION__';
export const PARTITION_FIELDS_KEY = 'hoodie.table.partition.fields';
const GENERATORS =
  /^(?:org\.apache\.hudi\.keygen\.)?(simple|complex|non_?partition(?:ed)?|timestamp(?:based)?|custom)(?:_?avro)?(?:keygenerator)?$/i;
/**
 * The types that a key or partition column can have. Hudi's own writers disagree on the text of other types.
 */
const KEY_KINDS = ['string', 'enum', 'int', 'long', 'boolean', 'date'];
// eslint-disable-next-line no-control-regex
const ESCAPED = /[\x00-\x1f"#%'*/:=?\\\x7f{[\]^]/g;
const MAX_FOLDER_BYTES = 255;
/** An HFile stores the length of a key in 16 bits. */
const MAX_KEY_LENGTH = 8192;

/** Returns a column's text in a row: null if its value is null, and undefined if the row lacks the column. */
export type ColumnText = (row: InputRow) => string | null | undefined;

/** Hudi's simple, complex, non-partitioned, timestamp and custom key generators. */
export class KeyGenerator {
  private readonly keys: ColumnText[];
  private readonly partitions: ColumnText[];
  /** For each partition field: how it is formatted, if it is a timestamp. */
  private readonly timestamps: (TimestampPartition | null)[];
  private readonly isEncoded: boolean;
  private readonly isHiveStyle: boolean;

  /**
   * `namesItsField` says whether a complex key of one field is spelt `name:value` or as the bare value.
   * Hudi's releases differ on this. `writersZone` is the time zone of the writers' JVMs, if it is known.
   */
  constructor(
    private readonly config: TableConfig,
    fields: Field[],
    private readonly namesItsField: boolean,
    writersZone?: string,
  ) {
    const textIn = (path: string): ColumnText => {
      const type = typeAt(fields, path);
      if (type && !KEY_KINDS.includes(type.kind) && !(type.kind === 'decimal' && type.scale === 0)) {
        throw new UnsupportedError(
          `The ${type.kind} column ${path} cannot be a key or a partition. Use a string, a whole number, a boolean or a date.`,
        );
      }
      return columnText(fields, path);
    };
    this.keys = config.recordKeyFields.map(textIn);
    const formatted = timestampFieldsOf(config);
    this.timestamps = config.partitionFields.map((path) =>
      formatted.includes(path)
        ? new TimestampPartition(config, path, typeAt(fields, path), writersZone)
        : null,
    );
    this.partitions = config.partitionFields.map((path, i) =>
      this.timestamps[i] ? columnText(fields, path) : textIn(path),
    );
    const isSet = (name: string): boolean =>
      config.properties.get(`hoodie.datasource.write.${name}`) === 'true';
    this.isEncoded = isSet('partitionpath.urlencode');
    this.isHiveStyle = isSet('hive_style_partitioning');
  }

  keyOf(row: InputRow): string {
    const names = this.config.recordKeyFields;
    const values = this.keys.map((text) => text(row));
    const absent = names.filter((_, i) => values[i] === undefined);
    if (absent.length > 0 || !values.some(Boolean))
      throw new RecordError(
        `It has no value for the key ${(absent.length > 0 ? absent : names).join(', ')}.`,
      );
    const isBare = names.length === 1 && !this.namesItsField;
    return checkedKey(isBare ? values[0]! : complexKeyOf(names, values));
  }

  hasKey(row: InputRow): boolean {
    const values = this.keys.map((text) => text(row));
    return !values.includes(undefined) && values.some(Boolean);
  }

  /**
   * Returns the first partition column that the row lacks. A column that is set to null counts as present.
   */
  absentPartitionOf(row: InputRow): string | undefined {
    return this.config.partitionFields.find((_, i) => this.partitions[i]!(row) === undefined);
  }

  partitionOf(row: InputRow): string {
    return this.partitions
      .map((text, i) => {
        const value = text(row) ?? null;
        return this.folderOf(this.config.partitionFields[i]!, this.timestamps[i]?.pathOf(value) ?? value);
      })
      .join('/');
  }

  /**
   * Refuses a partition value that would share its folder with null. From table version 8 on, Hudi reads the
   * column's value from the folder's name.
   */
  checkPartition(row: InputRow): void {
    for (const [i, text] of this.partitions.entries()) {
      const value = text(row);
      if (
        value === NULL_PARTITION ||
        (value === '' && this.config.features.columns.readsEmptyPartitionAsNull)
      )
        throw new RecordError(
          `The column ${this.config.partitionFields[i]}: Hudi would read the partition ${quoted(value)} as null. Give null, or another value.`,
        );
    }
  }

  private folderOf(name: string, value: string | null | undefined): string {
    const escape = (unit: string): string =>
      `%${unit.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
    const text = !value ? NULL_PARTITION : this.isEncoded ? value.replace(ESCAPED, escape) : value;
    const folder = this.isHiveStyle ? `${name}=${text}` : text;
    const isUnfit = (part: string): boolean =>
      /^\.{0,2}$|^\.hoodie|\p{Cc}/u.test(part) ||
      (part.length > 63 && Buffer.byteLength(part) > MAX_FOLDER_BYTES);
    if (folder.split('/').some(isUnfit))
      throw new RecordError(
        `The column ${name}: ${quoted(value ?? '')} cannot be the name of a partition's folder.`,
      );
    return folder;
  }
}

/**
 * Hudi escapes nothing in a key of several fields, so a value that would spell another row's key is refused.
 */
function complexKeyOf(names: string[], values: (string | null | undefined)[]): string {
  const parts = values.map((value, i) => {
    const isMarker = names.length > 1 && (value === '__empty__' || value === '__null__');
    if (value && (isMarker || (i + 1 < names.length && value.includes(`,${names[i + 1]}:`))))
      throw new RecordError(
        `The column ${names[i]}: ${quoted(value)} cannot be part of a key, since Hudi spells another key in the same way.`,
      );
    return `${names[i]}:${value === '' ? '__empty__' : (value ?? '__null__')}`;
  });
  return parts.join();
}

export function checkedKey(key: string): string {
  if (key.length > MAX_KEY_LENGTH) throw new RecordError(`Its key has over ${MAX_KEY_LENGTH} characters.`);
  return key;
}

/** Returns the kind of the table's key generator. Refuses an unsupported one, and names it in the error. */
export function keyGeneratorOf(config: TableConfig, file: string): 'complex' | 'plain' {
  const refuse = (what: string): never => {
    throw new UnsupportedError(`${file}: writing with ${what} is not supported.`);
  };
  const { properties, recordKeyFields, partitionFields } = config;
  const name = generatorNameOf(config);
  if (name && !GENERATORS.test(name)) refuse(`the key generator ${name}`);
  const odd = listProperty(properties, PARTITION_FIELDS_KEY).find((field) =>
    /:(?!(simple|timestamp)$)/i.test(field),
  );
  if (odd !== undefined) refuse(`the partition field ${odd}`);
  if (new Set(partitionFields).size < partitionFields.length) refuse('a partition field that is used twice');
  if (/timestamp/i.test(name) && (recordKeyFields.length > 1 || partitionFields.length > 1))
    refuse('a timestamp key generator over several key or partition fields');
  if (recordKeyFields.length === 0) refuse('generated keys (no hoodie.table.recordkey.fields)');
  if ([...properties].some(([key, value]) => key.includes('slash.separated.date') && value === 'true'))
    refuse('slash-separated date partitioning');
  if (usesCustomGenerator(config)) return 'plain';
  return (name ? /complex/i.test(name) : partitionFields.length > 1) ? 'complex' : 'plain';
}

export function usesCustomGenerator(config: TableConfig): boolean {
  return (
    /custom/i.test(generatorNameOf(config)) ||
    Boolean(config.properties.get(PARTITION_FIELDS_KEY)?.includes(':'))
  );
}

/** Returns the partition fields whose values the key generator formats as times. */
export function timestampFieldsOf(config: TableConfig): string[] {
  if (/timestamp/i.test(generatorNameOf(config))) return config.partitionFields;
  const stated = listProperty(config.properties, PARTITION_FIELDS_KEY);
  return config.partitionFields.filter((_, i) => /:timestamp$/i.test(stated[i] ?? ''));
}

function generatorNameOf({ properties }: TableConfig): string {
  return (
    properties.get('hoodie.table.keygenerator.class') ||
    properties.get('hoodie.table.keygenerator.type') ||
    ''
  );
}

/** `path` has dots between the names of nested fields. */
export function columnText(fields: Field[], path: string): ColumnText {
  const names = path.split('.');
  const type = typeAt(fields, path);
  return (row) => {
    const value = names.reduce<unknown>(
      (outer, name) => (isInputRow(outer) ? valueIn(outer, name) : outer),
      row,
    );
    if (value === null || value === undefined) return value;
    try {
      return textOf(value, type ?? { kind: 'string' });
    } catch (error) {
      throw inColumn(path, error);
    }
  };
}

export function typeAt(fields: Field[], path: string): DataType | undefined {
  return path
    .split('.')
    .reduce<DataType | undefined>(
      (outer, name) =>
        outer?.kind === 'record' ? outer.fields[positionOfColumn(outer.fields, name)]?.type : undefined,
      { kind: 'record', fields },
    );
}

function valueIn(row: InputRow, name: string): unknown {
  if (Object.hasOwn(row, name)) return row[name];
  const given = Object.keys(row).find((key) => positionOfColumn([{ name }], key) === 0);
  return given === undefined ? undefined : row[given];
}
