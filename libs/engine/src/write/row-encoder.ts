import { UnsupportedError } from '@laketender/common/errors';
import { isPrimitive, type TableSchema } from '@laketender/table-format/avro/table-schema';
import { bucketHashOf } from '@laketender/table-format/record/bucket';
import {
  RecordError,
  type InputRow,
  type RowChange,
  type TypedColumn,
} from '@laketender/table-format/record/change';
import { positionOfColumn } from '@laketender/table-format/record/column-types';
import {
  checkedKey,
  columnText,
  KeyGenerator,
  typeAt,
  type ColumnText,
} from '@laketender/table-format/record/key-generator';
import { recordEncoder, type Encode } from '@laketender/table-format/record/record-encoder';
import { evolveSchema } from '@laketender/table-format/record/schema-evolution';
import { typesWantedBy } from '@laketender/table-format/record/wanted-types';
import type { Destination } from './destination.ts';

/** Where a change goes. */
export interface Address {
  partition: string;
  key: string;
  isDelete: boolean;
  /** Whether the change deletes the key from all partitions. */
  isInEveryPartition: boolean;
  /** The ordering value as text, or several as a JSON list. Null for a delete that wins over any row. */
  ordering: string | null;
  bucket: number;
}

/** The placeholders that a source sends for a value that it left out of a deleted row. */
const BLANK_VALUE = /^(0(\.0*)?|1970-01-01(T00:00:00\.0+Z)?|)$/;

/** Keys and encodes rows under one schema. */
export class RowEncoder {
  readonly encode: Encode;
  private readonly keys: KeyGenerator;
  readonly ordering: { name: string; textIn: ColumnText }[];
  /** Columns that the table's properties name. */
  private readonly named: TypedColumn[];

  constructor(
    private readonly destination: Destination,
    readonly schema: TableSchema,
    /** The paths of the columns in which the encoder has met a long that a double would round. */
    readonly large = new Set<string>(),
  ) {
    const { config, namesItsField, hasOwnKeys, writersZone } = destination;
    this.encode = recordEncoder(schema.fields, large);
    this.keys = new KeyGenerator(
      hasOwnKeys ? { ...config, recordKeyFields: [] } : config,
      schema.fields,
      namesItsField,
      writersZone,
    );
    const { fields } = destination.schema;
    const isOrdered = config.properties.get('hoodie.record.merge.mode') !== 'COMMIT_TIME_ORDERING';
    // Hudi ignores an ordering field that the table does not have.
    this.ordering = config.orderingFields
      .filter((name) => isOrdered && (fields.length === 0 || typeAt(fields, name)))
      .map((name) => ({ name, textIn: columnText(schema.fields, name) }));
    for (const { name } of this.ordering) {
      const type = typeAt(schema.fields, name);
      if (type && !isPrimitive(type))
        throw new UnsupportedError(`The ${type.kind} column ${name} has no order.`);
    }
    this.named = [...config.recordKeyFields, ...config.partitionFields, ...config.orderingFields].map(
      (name) => ({
        name,
        type: { kind: 'string' },
      }),
    );
  }

  /** Returns an encoder whose schema also has these columns, or this one if it already has them. */
  with(columns: TypedColumn[]): RowEncoder {
    const { config } = this.destination;
    const pinned = [...config.recordKeyFields, ...config.partitionFields];
    const spelt = columns.map(({ name, type }) => ({
      name: this.named[positionOfColumn(this.named, name)]?.name ?? name,
      type,
    }));
    const schema = evolveSchema(this.schema, spelt, {
      widensDecimals: config.features.columns.widensDecimals,
      pinned,
    });
    return schema === this.schema ? this : new RowEncoder(this.destination, schema, this.large);
  }

  /**
   * Like `with`, for the columns that these rows need. Hudi needs the key and partition columns even if they
   * hold only nulls.
   */
  holding(rows: InputRow[]): RowEncoder {
    const { recordKeyFields, partitionFields } = this.destination.config;
    const grow = (encoder: RowEncoder, row: InputRow): RowEncoder => {
      try {
        return encoder.with(typesWantedBy(row, encoder.schema.fields));
      } catch (error) {
        // The error counts against this record, since it is the one that would set a key's type.
        throw error instanceof UnsupportedError ? new RecordError(error.message, { cause: error }) : error;
      }
    };
    const grown = rows.reduce(grow, this);
    const lacking = [...recordKeyFields, ...partitionFields].filter(
      (name) => !name.includes('.') && !typeAt(grown.schema.fields, name),
    );
    return grown.with(lacking.map((name) => ({ name, type: { kind: 'string' } })));
  }

  addressOf(change: RowChange): Address {
    const { op, row, key: given } = change;
    const { index, config, release } = this.destination;
    const key = given === undefined ? this.keys.keyOf(row) : checkedKey(given);
    const isInEveryPartition =
      op === 'delete' &&
      change.isInEveryPartition === true &&
      !index.isGlobal &&
      this.keys.absentPartitionOf(row) !== undefined;
    const isPlaced = op === 'upsert' || !(index.isGlobal || isInEveryPartition);
    const absent = isPlaced ? this.keys.absentPartitionOf(row) : undefined;
    if (absent !== undefined) throw new RecordError(`It lacks the partition column ${absent}.`);
    if (op === 'upsert') this.keys.checkPartition(row);
    const hash = index.buckets ? bucketHashOf(key, index.bucketFields ?? config.recordKeyFields, release) : 0;
    return {
      partition: isPlaced ? this.keys.partitionOf(row) : '',
      key,
      isDelete: op === 'delete',
      isInEveryPartition,
      ordering: this.orderingOf(change),
      bucket: hash % (index.buckets ?? 1),
    };
  }

  /** Returns the delete that an upsert implies, if the upsert has changed its row's key or partition. */
  impliedDeleteOf(change: RowChange, now: Address): Address | undefined {
    if (change.op !== 'upsert' || !change.before || !this.keys.hasKey(change.before)) return undefined;
    const old = this.addressOf({ op: 'delete', row: change.before, event: change.event });
    return old.key !== now.key || (!this.destination.index.isGlobal && old.partition !== now.partition)
      ? old
      : undefined;
  }

  private orderingOf({ op, row, event }: RowChange): string | null {
    if (this.ordering.length === 0 || (op === 'delete' && (!event || event.position))) return null;
    const values = this.ordering.map(({ textIn }) => textIn(row) ?? null);
    if (op === 'delete' && values.some((value) => value === null || BLANK_VALUE.test(value))) return null;
    const lacking = this.ordering[values.indexOf(null)];
    if (lacking) throw new RecordError(`It has no value for the ordering field ${lacking.name}.`);
    return values.length === 1 ? values[0]! : JSON.stringify(values);
  }
}
