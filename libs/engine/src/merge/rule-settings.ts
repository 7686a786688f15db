import { RefusedError, UnsupportedError } from '@laketender/common/errors';
import type { DataType, Field } from '@laketender/table-format/avro/table-schema';
import { customMergeOf } from '@laketender/table-format/properties/custom-merge';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Wrapper } from '../decode/delete-decoder.ts';
import { member, text } from '../duckdb/sql.ts';
import type { Column, Row } from './merge-rule.ts';
import { PAYLOADS, type Payload } from './payloads.ts';

export type MergeMode = 'COMMIT_TIME_ORDERING' | 'EVENT_TIME_ORDERING' | 'CUSTOM';

const PAYLOAD_PROPERTY = 'hoodie.compaction.payload.class';

/** What a table's properties and schema say about merging. Each release's rule is built from this. */
export class RuleSettings {
  private readonly table: HudiTable;
  private readonly fields: Field[];

  constructor(table: HudiTable, fields: Field[]) {
    this.table = table;
    this.fields = fields;
  }

  property(key: string): string | undefined {
    return this.table.config.properties.get(key)?.trim() || undefined;
  }

  /** Version 9 keeps what the reader needs of the writer's settings under a prefix. */
  mergeProperty(key: string): string | undefined {
    return this.property(`hoodie.record.merge.property.${key}`) ?? this.property(key);
  }

  refuse(what: string): never {
    const file = this.table.storage.describe('.hoodie/hoodie.properties');
    throw new UnsupportedError(
      `${file}: ${what} is not supported, so we cannot merge this table as Hudi does.`,
    );
  }

  /**
   * Throws a `RefusedError`, not an `UnsupportedError`: no other engine could tell the writers' release
   * either, so there is no reason to fall back to Spark.
   */
  refuseRelease(why: string): never {
    throw new RefusedError(`${this.table.storage.location}: ${why}`);
  }

  /** Table version 6 stores no merge mode, so Hudi 1.x infers one from the payload class. */
  mergeMode(release: '1.0' | '1.1'): MergeMode {
    if (!this.table.config.features.merge.storesMergeMode) {
      const payload = (this.property(PAYLOAD_PROPERTY) ?? '').replace(/.*\./, '');
      if (payload === 'OverwriteWithLatestAvroPayload') return 'COMMIT_TIME_ORDERING';
      const byEventTime = [
        '',
        'DefaultHoodieRecordPayload',
        ...(release === '1.1' ? ['EventTimeAvroPayload'] : []),
      ];
      return byEventTime.includes(payload) ? 'EVENT_TIME_ORDERING' : 'CUSTOM';
    }
    const mode = this.property('hoodie.record.merge.mode')?.toUpperCase();
    if (mode === 'COMMIT_TIME_ORDERING' || mode === 'EVENT_TIME_ORDERING' || mode === 'CUSTOM') return mode;
    return this.refuse(mode ? `the merge mode ${mode}` : 'a table without hoodie.record.merge.mode');
  }

  /** Refuses a payload class or record merger that does not ship with Hudi, or that we do not know. */
  refuseCustomCode(): void {
    const custom = customMergeOf(this.table.config);
    if (custom !== null) this.refuse(custom);
  }

  payload(fallback?: string): Payload {
    const name = this.property(PAYLOAD_PROPERTY) ?? fallback;
    const payload = PAYLOADS.get(name ?? '') ?? this.refuse('the merge mode CUSTOM without a payload class');
    const missing = payload.needs?.find((column) => !this.has(column));
    if (missing !== undefined) this.refuse(`the payload class ${name} without a column ${missing}`);
    return payload;
  }

  /** The ordering fields that the schema has. Hudi orders by its default value where a field is missing. */
  ordering(): Column[] {
    return this.table.config.orderingFields.flatMap((path) => {
      const column = this.column(path);
      if (column && ['record', 'array', 'map'].includes(column.type.kind)) {
        this.refuse(`the ordering field ${path} of type ${column.type.kind}`);
      }
      return column ?? [];
    });
  }

  /**
   * The conditions under which a row stands for a delete, by `_hoodie_is_deleted` or the table's own marker.
   */
  deleteFlags(row: Row, payload?: Payload): string[] {
    const flag = this.column('_hoodie_is_deleted');
    const flags = flag?.type.kind === 'boolean' ? [flag.of(row)] : [];
    const marked = this.column(this.mergeProperty('hoodie.payload.delete.field') ?? '');
    const marker = this.mergeProperty('hoodie.payload.delete.marker');
    if (marked && marker !== undefined) flags.push(`CAST(${marked.of(row)} AS VARCHAR) = ${text(marker)}`);
    if (payload?.deleteMarker) {
      const [column, value] = payload.deleteMarker;
      flags.push(`lower(CAST(${row.column(column)} AS VARCHAR)) = ${text(value)}`);
    }
    return flags;
  }

  /** A field by its dotted path. */
  column(path: string): Column | undefined {
    const [first = '', ...rest] = path.split('.');
    let type = this.fields.find(({ name }) => name === first)?.type;
    const positions: number[] = [];
    for (const part of rest) {
      const inner = type?.kind === 'record' ? type.fields : [];
      positions.push(inner.findIndex(({ name }) => name === part));
      type = inner[positions.at(-1) ?? -1]?.type;
    }
    return (
      type && { type, isNested: rest.length > 0, of: (row) => positions.reduce(member, row.column(first)) }
    );
  }

  private has(column: string): boolean {
    return this.fields.some(({ name }) => name === column);
  }
}

/**
 * Whether a delete's ordering value has the Java class of the field's plain Avro value. Avro reads a string
 * as a `Utf8`, and only a delete from before Hudi 0.14 keeps that class.
 */
export function isPlainClass(wrapper: Wrapper, type: DataType): boolean {
  if (type.kind === 'date') return wrapper === 'Int';
  if (type.kind === 'timestamp') return wrapper === 'Long';
  if (type.kind === 'time') return wrapper === (type.unit === 'millis' ? 'Int' : 'Long');
  if (type.kind === 'string') return wrapper === 'Utf8';
  return type.kind !== 'decimal' && wrapper.toLowerCase() === type.kind;
}
