import { sqlType } from '@laketender/engine/duckdb/sql';
import { isMetaField, type Field } from '@laketender/table-format/avro/table-schema';
import type { Columns } from '../analysis/binder.ts';
import { UNSTABLE_META_COLUMNS } from '../analysis/functions.ts';
import { conditionsIn, type Wanted } from '../sql/conditions.ts';
import type { Needs } from '../sql/references.ts';
import { nodesIn, type Node } from '../sql/syntax.ts';
import type { SourceTable } from './source-table.ts';

/** The columns and rows that a query needs from one of its sources. */
export interface SourceInput {
  sourceTable: SourceTable;
  columns: Columns;
  blank: string[];
  wanted: Wanted;
}

/** Finds what a query needs from a source. Unless `likeQuery` is set, `*` leaves out Hudi's meta columns if the SQL names none of them. */
export async function sourceInputOf(
  sourceTable: SourceTable,
  { names, references }: Needs,
  tree: Node,
  likeQuery: boolean,
): Promise<SourceInput> {
  const reference = references.find(({ name }) => name.toLowerCase() === sourceTable.name.toLowerCase())!;
  const { fields } = await sourceTable.now();
  const mentions = [...nodesIn(tree)]
    .flatMap((node) => node.column_names ?? [])
    .map((name) => name.toLowerCase());
  const hasMeta = likeQuery || /"_hoodie_/i.test(JSON.stringify(tree));
  const isTaken = ({ name }: Field): boolean =>
    names?.has(name.toLowerCase()) ?? (hasMeta || !isMetaField(name));
  return {
    sourceTable,
    columns: fields.filter(isTaken).map(({ name, type }) => [name, sqlType(type)]),
    blank: UNSTABLE_META_COLUMNS.filter((name) => !mentions.includes(name)),
    wanted: reference.uses.map(({ filter, qualifier }) => conditionsIn(filter, fields, qualifier)),
  };
}
