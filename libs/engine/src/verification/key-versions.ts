import { OPERATION_FIELD } from '@laketender/table-format/avro/table-schema';
import { deleteFields } from '../decode/delete-decoder.ts';
import { SLICE_SHIFT, type StagedLog } from '../decode/stage-log.ts';
import { deleteValue, hasDefaultOrdering } from '../decode/staged-deletes.ts';
import { columnName, parquetScan, text } from '../duckdb/sql.ts';
import type { MergeInputs } from '../merge/inputs.ts';
import { anyOf, type Column, type Row } from '../merge/merge-rule.ts';
import type { Projection } from '../merge/prepare-slice.ts';
import { RuleSettings } from '../merge/rule-settings.ts';
import type { TableShape } from '../merge/table-shape.ts';

/** The columns in which the payload classes that ship with Hudi look for a `d`. */
const PAYLOAD_MARKERS = ['Op', '_change_operation_type'];

/**
 * Queries for the versions of keys in a merge's files. Each version has its `slice`, a hash of its `key`, its
 * ordering value `ord`, and a `stamp` that tells it from the key's other versions.
 */
export class KeyVersions {
  readonly ordering: Column[];
  private readonly settings: RuleSettings;

  constructor(private readonly shape: TableShape) {
    this.settings = new RuleSettings(shape.table, shape.schema.fields);
    this.ordering = this.settings.ordering();
  }

  /** The names, by position, of the columns that a version in a base file is made from. */
  get columns(): string[] {
    const read: string[] = [];
    this.identify(
      '0',
      this.rowOf((position) => read[read.push(columnName(position)) - 1]!),
    );
    return read;
  }

  /** Returns the versions in `rows`, a query for the table's columns by position and `slice`. */
  ofRows(rows: string): string {
    return `SELECT ${this.identify('slice', this.rowOf(columnName))} FROM (${rows})`;
  }

  /** Returns the versions in base files. `files` has one file for each slice, and `further` more columns. */
  ofBaseFiles(files: string[], { columns, width }: Projection, further: string[]): string {
    const row = this.rowOf((position) => columns[position]!);
    return `SELECT ${[this.identify('file_index', row), ...further].join(', ')} FROM ${parquetScan(files, width)}`;
  }

  /**
   * Returns the versions in the log: its rows and its deletes. Each also has its `pos`, whether it
   * `is_delete` under every merge rule, whether it `may_delete` under some, and whether it `is_unordered`: a
   * delete that wins over all that came before it.
   */
  ofLog({ staged, projections }: MergeInputs): string {
    const relations = [...staged.groups].map(([group, { files, firstPositions }]) => {
      const { columns, width } = projections.get(group)!;
      const row = this.rowOf((position) => columns[position]!);
      const position = group.isParquet
        ? `([${firstPositions.join(', ')}][file_index::BIGINT + 1] + file_row_number)`
        : columnName(width);
      const operation = group.fields.findIndex(({ name }) => name === OPERATION_FIELD);
      const hasOperation = (value: string): string[] =>
        operation < 0 ? [] : [`${columnName(operation)} = ${text(value)}`];
      const deletes = [...this.settings.deleteFlags(row), ...hasOperation('D')];
      const marked = PAYLOAD_MARKERS.map((name) => `lower(CAST(${row.column(name)} AS VARCHAR)) = 'd'`);
      return `SELECT ${this.identify(`${position} >> ${SLICE_SHIFT}`, row)}, ${position} AS pos, ${anyOf(deletes)} AS is_delete,
          ${anyOf([...deletes, ...marked, ...hasOperation('-U')])} AS may_delete, false AS is_unordered
        FROM ${parquetScan(files, width + (group.isParquet ? 0 : 1))}`;
    });
    return [...relations, ...this.ofDeleteBlocks(staged)].join(' UNION ALL ');
  }

  private ofDeleteBlocks({ deletes, orderingFields }: StagedLog): string[] {
    if (deletes === null) return [];
    const width = deleteFields(orderingFields).length;
    const types = this.ordering.slice(0, orderingFields).map(({ type }) => type);
    const values = this.ordering.map(({ type }, i) => (i < types.length ? deleteValue(type, i) : 'NULL'));
    const identity = identityOf(`${columnName(width)} >> ${SLICE_SHIFT}`, columnName(0), values, 'NULL');
    return [
      `SELECT ${identity}, ${columnName(width)} AS pos, true AS is_delete, true AS may_delete,
        ${hasDefaultOrdering(types)} AS is_unordered FROM ${parquetScan([deletes], width + 1)}`,
    ];
  }

  private identify(slice: string, row: Row): string {
    const values = this.ordering.map((column) => column.of(row));
    return identityOf(slice, this.shape.keyOf(row), values, row.column('_hoodie_commit_time'));
  }

  private rowOf(valueAt: (position: number) => string): Row {
    const { fields } = this.shape.schema;
    return {
      column(name) {
        const position = fields.findIndex((field) => field.name === name);
        return position < 0 ? 'NULL' : valueAt(position);
      },
      has: () => undefined,
    };
  }
}

function identityOf(slice: string, key: string, ordering: string[], commitTime: string): string {
  const areSet = ordering.map((value) => `${value} IS NOT NULL`).join(' AND ');
  const members = ordering.map((value, i) => `value${i} := ${value}`).join(', ');
  const ord =
    ordering.length > 1 ? `CASE WHEN ${areSet} THEN struct_pack(${members}) END` : (ordering[0] ?? '0');
  return `CAST(${slice} AS INTEGER) AS slice, hash(${key}) AS key, ${ord} AS ord, hash(${[commitTime, ...ordering].join(', ')}) AS stamp`;
}
