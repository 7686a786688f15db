import { UnsupportedError } from '@laketender/common/errors';
import { fieldsWithin, type DataType, type Field } from '../avro/table-schema.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { schemaOnReadOf } from './resolve-schema.ts';
import {
  namesOfIds,
  readSchemaHistory,
  versionAt,
  type IdentifiedField,
  type SchemaVersion,
} from '../table/schema-history.ts';

/** No Avro name has a space, so a field whose name ends in this matches no column. */
const DROPPED = ' (dropped)';

/** Whether `ColumnNames.resolve` found that this field of a file belongs to no column of the table. */
export function isDropped({ name }: Field): boolean {
  return name.endsWith(DROPPED);
}

/**
 * Says which column of the table each field of a file is. Under schema-on-read, a column is known by its id,
 * and a file has the names that were in force at its instant.
 */
export class ColumnNames {
  private readonly namesOfIds: Map<number, Set<string>>;
  private readonly moved = new Map<SchemaVersion, boolean>();
  private readonly resolved = new WeakMap<Field[], Map<SchemaVersion | undefined, Field[]>>();

  /** `declaring` is the state of the table whose schema is wanted, if that is not the newest. */
  static async of(table: HudiTable, declaring = table): Promise<ColumnNames> {
    const history = await readSchemaHistory(table);
    if (history.length === 0) return new ColumnNames(history, undefined, false);
    const declared = (await schemaOnReadOf(declaring))?.version;
    const last = declaring.timeline.completedWrites.at(-1);
    return new ColumnNames(history, declared ?? (last && versionAt(history, last.time)), Boolean(declared));
  }

  private constructor(
    private readonly history: SchemaVersion[],
    readonly current: SchemaVersion | undefined,
    /** Whether the last write has recorded the ids. Otherwise Hudi's readers go by names. */
    private readonly isDeclared: boolean,
  ) {
    this.namesOfIds = namesOfIds(history);
  }

  /**
   * Returns the id of the schema version in force at `instant`, if a column has since been renamed or its name
   * has gone to another. Returns null if the names of that time still hold.
   */
  movedVersionAt(instant: string): bigint | null {
    if (this.history.length === 0) return null;
    const version = versionAt(this.history, instant) ?? this.history[0]!;
    return this.haveMovedFrom(version) ? version.since : null;
  }

  /** The instant of the last change that a comparison of schemas by name can miss, or null if there is none. */
  get lastMove(): string | null {
    const position = this.history.findLastIndex((version) => this.haveMovedFrom(version));
    return position < 0 ? null : String(this.history[position + 1]?.since ?? this.current?.since);
  }

  /**
   * Returns the fields of a file or log block of `instant` under the names that they have now. Returns `stored`
   * itself if matching by name is right, and otherwise one array for all instants of one schema version.
   */
  resolve(stored: Field[], instant: string, file: string): Field[] {
    if (this.history.length === 0) return stored;
    const version = versionAt(this.history, instant);
    const known = this.resolved.get(stored) ?? new Map<SchemaVersion | undefined, Field[]>();
    this.resolved.set(stored, known);
    const fields = known.get(version) ?? this.resolveAnew(stored, version, file);
    known.set(version, fields);
    return fields;
  }

  private resolveAnew(stored: Field[], version: SchemaVersion | undefined, file: string): Field[] {
    const refuse = (cause: string): never => {
      throw new UnsupportedError(`${file}: ${cause}. That is not supported.`);
    };
    const assumed = version ?? this.history[0]!;
    const misnamed = this.misnamedIn(stored, assumed.fields);
    if (misnamed !== undefined)
      refuse(`the column ${misnamed} had another name at this file's instant, so Hudi reads it as null`);
    if (!this.current || !this.haveMovedFrom(assumed)) return stored;
    const moved = movedName(identified(stored, assumed.fields), this.current.fields);
    if (moved === undefined) return stored;
    const change = `the column ${moved} was renamed, or dropped and added again`;
    if (!version) refuse(`${change}, and this file is older than the history of schema-on-read`);
    if (!this.isDeclared)
      refuse(`${change}, and the last write was made without hoodie.schema.on.read.enable`);
    return renamed(stored, assumed.fields, this.current.fields);
  }

  private haveMovedFrom(version: SchemaVersion): boolean {
    const haveMoved =
      this.moved.get(version) ?? movedName(version.fields, this.current?.fields ?? []) !== undefined;
    this.moved.set(version, haveMoved);
    return haveMoved;
  }

  /** Finds a field that a file stores under an earlier or a later name than that of its own instant. */
  private misnamedIn(stored: Field[], assumed: IdentifiedField[]): string | undefined {
    const absent = assumed.filter(({ name }) => !named(stored, name));
    for (const { name, type } of stored) {
      const field = named(assumed, name);
      const found = field
        ? this.misnamedIn(fieldsWithin(type), field.fields)
        : absent.some(({ id }) => this.namesOfIds.get(id)?.has(name))
          ? name
          : undefined;
      if (found !== undefined) return found;
    }
    return undefined;
  }
}

/** Finds a field of `before` that a match by name would lose, or would take for another. */
function movedName(before: IdentifiedField[], now: IdentifiedField[]): string | undefined {
  for (const { id, name, fields } of before) {
    const same = now.find((field) => field.id === id);
    if (same ? same.name !== name : named(now, name)) return name;
    const inner = same && movedName(fields, same.fields);
    if (inner !== undefined) return `${name}.${inner}`;
  }
  return undefined;
}

/** The fields of a version that a file has. */
function identified(stored: Field[], assumed: IdentifiedField[]): IdentifiedField[] {
  return stored.flatMap(({ name, type }) => {
    const field = named(assumed, name);
    return field ? { ...field, fields: identified(fieldsWithin(type), field.fields) } : [];
  });
}

function renamed(stored: Field[], before: IdentifiedField[], now: IdentifiedField[]): Field[] {
  return stored.map((field) => {
    const old = named(before, field.name);
    const same = old && now.find(({ id }) => id === old.id);
    if (old && same) {
      const type = withFields(field.type, (fields) => renamed(fields, old.fields, same.fields));
      return { ...field, type, name: same.name, storedName: field.name };
    }
    // A field without an id, such as `_hoodie_operation`, is matched by name unless an older column has taken it.
    const taker = named(now, field.name);
    const isGone = old !== undefined || before.some(({ id }) => id === taker?.id);
    return isGone ? { ...field, name: field.name + DROPPED, storedName: field.name } : field;
  });
}

/** Spark matches names whatever their case. */
function named<T extends { name: string }>(fields: T[], name: string): T | undefined {
  return (
    fields.find((field) => field.name === name) ??
    fields.find((field) => field.name.toLowerCase() === name.toLowerCase())
  );
}

function withFields(type: DataType, change: (fields: Field[]) => Field[]): DataType {
  if (type.kind === 'array')
    return { ...type, element: { ...type.element, type: withFields(type.element.type, change) } };
  if (type.kind === 'map')
    return { ...type, value: { ...type.value, type: withFields(type.value.type, change) } };
  return type.kind === 'record' ? { ...type, fields: change(type.fields) } : type;
}
