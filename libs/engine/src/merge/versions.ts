import { META_FIELDS, type Field } from '@laketender/table-format/avro/table-schema';
import { deleteFields, wrapperNumber, WRAPPERS } from '../decode/delete-decoder.ts';
import { SLICE_SHIFT, type BlockGroup, type StagedGroup, type StagedLog } from '../decode/stage-log.ts';
import { deleteValue, hasDefaultOrdering, stagedValue } from '../decode/staged-deletes.ts';
import { columnName, parquetScan, sqlType, structOf, text, withinRuns } from '../duckdb/sql.ts';
import { anyOf, decide, Outcome, type MergeRule, type Row, type Version } from './merge-rule.ts';
import type { PreparedLog, Projection } from './prepare-slice.ts';
import type { TableShape } from './table-shape.ts';

/** What every version carries besides the table's columns. `pos` is its place in the log, and comes first. */
export const VERSION_COLUMNS = [
  'pos',
  'ord',
  'is_tombstone',
  'is_delete',
  'is_removal',
  'is_unordered',
  'is_comparable',
];

/**
 * Builds the SQL relations of one slice's row versions. Each has `key`, the `VERSION_COLUMNS`, and the `carried`
 * columns. A caller that needs only a few carried columns lists them, in order, as `kept`: most of a small
 * slice's time goes to parsing and binding SQL.
 */
export class Versions {
  readonly fields: Field[];
  readonly rule: MergeRule;
  readonly isBatch: boolean;
  /** The positions of the columns that some partial-column block lacks. */
  readonly optional: Set<number>;
  private readonly shape: TableShape;
  private readonly projections: Map<BlockGroup, Projection>;
  private readonly positions: Map<string, number>;
  private readonly log: PreparedLog;

  /**
   * In a batch, each key and position includes its slice's number, so that slices are never merged together.
   */
  constructor(shape: TableShape, log: PreparedLog, isBatch = false) {
    const { rule, projections } = log;
    this.log = log;
    this.isBatch = isBatch;
    this.shape = shape;
    this.fields = shape.schema.fields;
    this.rule = rule;
    this.projections = projections;
    this.optional = new Set([...projections.values()].flatMap(({ absent }) => [...absent]));
    this.positions = new Map(this.fields.map(({ name }, position) => [name, position]));
  }

  /** The table's columns, then a flag for each optional one. */
  get carried(): string[] {
    return [
      ...this.fields.map((_, position) => columnName(position)),
      ...[...this.optional].map(presenceName),
    ];
  }

  /** A row whose columns are `value(name)` for each of the `carried` names. */
  row(value: (name: string) => string): Row {
    return {
      column: (name) => {
        const position = this.positions.get(name);
        return position === undefined ? 'NULL' : value(columnName(position));
      },
      has: (name) => {
        const position = this.positions.get(name) ?? -1;
        return this.optional.has(position) ? value(presenceName(position)) : undefined;
      },
    };
  }

  /** The version whose columns have this prefix. `onRead` is called for each carried column that is used. */
  version(prefix: string, onRead?: (name: string) => void): Version {
    return {
      ...this.row((name) => {
        onRead?.(name);
        return prefix + name;
      }),
      ordering: `${prefix}ord`,
      isTombstone: `${prefix}is_tombstone`,
      isDelete: `${prefix}is_delete`,
      isRemoval: `${prefix}is_removal`,
      isUnorderedDelete: `${prefix}is_unordered`,
      isComparable: `${prefix}is_comparable`,
    };
  }

  /** A column's value under an outcome, from the versions with these prefixes. */
  valueUnder(outcome: number, position: number, old: string, next: string): string {
    const { fill } = this.rule;
    const isFilled = outcome === Outcome.laterFilled || outcome === Outcome.earlierFilled;
    const laterLeads =
      outcome === Outcome.later ||
      outcome === Outcome.laterFilled ||
      (isFilled && position < this.laterMetaFields);
    const [leader, other] = laterLeads ? [next, old] : [old, next];
    const name = columnName(position);
    const isGap = isFilled && fill?.isGap(this.fields[position]!, this.version(leader));
    return decide(isGap ? [[isGap, other + name]] : [], leader + name);
  }

  /** How many leading columns come from the later version even when it loses. */
  get laterMetaFields(): number {
    return this.rule.fill?.keepsLaterMeta ? META_FIELDS.length : 0;
  }

  /** A query for the base rows, from one file for each slice. Here `pos` is the row's number in its file. */
  baseRows(files: string[], projection: Projection, kept = this.carried): string {
    return this.withFacts(
      (names) => this.baseColumns(files, { ...projection, runs: undefined }, names),
      kept,
    );
  }

  /**
   * Like `baseRows`, but with no key, and of the `VERSION_COLUMNS` only `pos` and `is_removal`, which is always false here.
   * It has only the rows of the projection's `runs`.
   */
  baseColumns(files: string[], projection: Projection, kept = this.carried): string {
    const position = this.isBatch
      ? `(file_index::BIGINT << ${SLICE_SHIFT}) + file_row_number`
      : 'file_row_number';
    return withinRuns(
      this.scan(files, { ...projection, operation: undefined }, position, 0, kept),
      projection.runs,
    );
  }

  /**
   * Adds the key and the `VERSION_COLUMNS` to rows that a merge has produced, which have `pos` and the `further` columns.
   */
  mergedRows(rows: string, further: string[]): string {
    return this.withFacts(
      () => `SELECT *, false AS is_removal FROM (${rows})`,
      [...this.carried, ...further],
    );
  }

  /** Every log row and every delete that passes the log's filter. */
  logEvents(staged: StagedLog, kept = this.carried): string {
    const { filter, blocks } = this.log;
    if (!filter) return this.allEvents(staged, kept);
    const read = new Set(kept);
    const event = this.version('', (name) => read.add(name));
    const condition = filter(event, this.rule, (isChosen) => isInBlocks(blocks.map(isChosen), staged));
    const events = this.allEvents(
      staged,
      this.carried.filter((name) => read.has(name)),
    );
    return `SELECT ${['key', ...VERSION_COLUMNS, ...kept].join(', ')} FROM (${events}) WHERE ${condition}`;
  }

  private allEvents({ groups, deletes }: StagedLog, kept: string[]): string {
    const relations = [...groups].map(([group, staged]) =>
      this.withFacts(
        (names) => this.scanGroup(group, staged, names),
        kept,
        (row) => anyOf([this.rule.isDelete(row), ...(this.rule.ordersRemovalAsDelete ? ['is_removal'] : [])]),
      ),
    );
    if (deletes !== null) relations.push(this.tombstones(deletes, kept));
    return relations.join(' UNION ALL ');
  }

  /** Every log row, with only `pos` and `is_removal` of the `VERSION_COLUMNS`. Null if the log has only deletes. */
  logColumns({ groups }: StagedLog): string | null {
    const relations = [...groups].map(([group, staged]) => this.scanGroup(group, staged, this.carried));
    return relations.length > 0 ? relations.join(' UNION ALL ') : null;
  }

  private scanGroup(group: BlockGroup, { files, firstPositions }: StagedGroup, kept: string[]): string {
    const projection = this.projections.get(group)!;
    return group.isParquet
      ? this.scan(
          files,
          projection,
          `[${firstPositions.join(', ')}][file_index::BIGINT + 1] + file_row_number`,
          0,
          kept,
        )
      : this.scan(files, projection, columnName(projection.width), 1, kept);
  }

  private scan(
    files: string[],
    { width, columns, absent, operation }: Projection,
    position: string,
    extra: number,
    kept: string[],
  ): string {
    const values = [...columns, ...[...this.optional].map((each) => String(!absent.has(each)))];
    const removing = this.rule.removingOperations.map(text).join(', ');
    const isRemoval = anyOf(operation ? [`${operation} IN (${removing})`] : []);
    const selected = [`${position} AS pos`, `${isRemoval} AS is_removal`, ...this.named(values, kept)];
    return `SELECT ${selected.join(', ')} FROM ${parquetScan(files, width + extra)}`;
  }

  /** Takes a value for each carried column, and names those that are kept, in the order of `carried`. */
  private named(values: string[], kept: string[]): string[] {
    const wanted = new Set(kept);
    return this.carried.flatMap((name, i) => (wanted.has(name) ? `${values[i]} AS ${name}` : []));
  }

  private withFacts(
    rowsWith: (names: string[]) => string,
    kept: string[],
    standsForDelete: (row: Row) => string = () => 'false',
  ): string {
    const read = new Set(kept);
    const row = this.row((name) => {
      read.add(name);
      return name;
    });
    const isDelete = standsForDelete(row);
    const { ordering, nullIsZero } = this.rule;
    const values = ordering.map((column) =>
      nullIsZero && column.type.kind === 'int' ? `coalesce(${column.of(row)}, 0)` : column.of(row),
    );
    const [only] = values;
    const isDefault =
      only === undefined
        ? 'true'
        : values.length > 1
          ? 'false'
          : `${only} ${ordering[0]?.type.kind === 'int' ? 'IS NOT DISTINCT FROM 0' : 'IS NULL'}`;
    const facts = `${this.keyAt('pos', this.shape.keyOf(row))} AS key, pos, ${orderingValue(values)} AS ord, false AS is_tombstone,
      ${isDelete} AS is_delete, is_removal, ${isDelete} AND ${isDefault} AS is_unordered, true AS is_comparable`;
    return `SELECT ${[facts, ...kept].join(', ')} FROM (${rowsWith([...read])})`;
  }

  private keyAt(position: string, key: string): string {
    return this.isBatch ? `(${sliceAt(position)} || ':' || (${key}))` : key;
  }

  private tombstones(file: string, kept: string[]): string {
    const { ordering } = this.rule;
    const width = deleteFields(ordering.length).length;
    const values = ordering.map(({ type }, i) => deleteValue(type, i));
    const comparable = ordering.map(({ type }, i) => {
      const wrappers = WRAPPERS.filter((wrapper) => this.rule.comparesWith(wrapper, type));
      return `coalesce(${stagedValue(i, 'wrapper')}, 0) IN (${[-1, ...wrappers.map(wrapperNumber)].join(', ')})`;
    });
    const isDefault = hasDefaultOrdering(ordering.map(({ type }) => type));
    const nulls = [
      ...this.fields.map(({ type }) => `CAST(NULL AS ${sqlType(type)})`),
      ...[...this.optional].map(() => 'false'),
    ];
    const facts = `${this.keyAt(`scanned.${columnName(width)}`, 'c0')} AS key, ${columnName(width)} AS pos, ${orderingValue(values)} AS ord, true AS is_tombstone, true AS is_delete,
      false AS is_removal, ${isDefault} AS is_unordered, ${comparable.join(' AND ') || 'true'} AS is_comparable`;
    return `SELECT ${[facts, ...this.named(nulls, kept)].join(', ')} FROM ${parquetScan([file], width + 1)}`;
  }
}

export function sliceAt(position: string): string {
  return `(${position} >> ${SLICE_SHIFT})`;
}

function isInBlocks(areChosen: boolean[], { blockEnds }: StagedLog): string {
  const runs = areChosen.flatMap((isChosen, i) => {
    if (!isChosen || areChosen[i - 1]) return [];
    const next = areChosen.indexOf(false, i);
    return `(pos >= ${blockEnds[i - 1] ?? 0} AND pos < ${blockEnds.at(next < 0 ? -1 : next - 1)})`;
  });
  return `(${runs.join(' OR ') || 'false'})`;
}

export function presenceName(position: number): string {
  return `has${position}`;
}

/**
 * Several fields compare in their order. The flags keep a null below any value, where DuckDB would put it
 * above.
 */
function orderingValue(values: string[]): string {
  if (values.length <= 1) return values[0] ?? '0';
  return structOf(
    values.flatMap((value, i): [string, string][] => [
      [`set${i}`, `${value} IS NOT NULL`],
      [`value${i}`, value],
    ]),
  );
}
