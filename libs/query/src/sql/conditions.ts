import { identifier, text } from '@laketender/engine/duckdb/sql';
import type { Field } from '@laketender/table-format/avro/table-schema';
import type { Node } from './syntax.ts';

/** A column compared with constants, of which `=` can have several. */
export interface Condition {
  column: string;
  operator: '=' | '<' | '<=' | '>' | '>=';
  values: Constant[];
}

interface Constant {
  sql: string;
  /** Set if the constant is a plain string or whole number. */
  literal?: { kind: 'string' | 'whole'; text: string };
}

/** A row is wanted if it meets every condition of one of the lists. */
export type Wanted = Condition[][];

const OPERATORS = new Map<string, [Condition['operator'], mirrored: Condition['operator']]>([
  ['COMPARE_EQUAL', ['=', '=']],
  ['COMPARE_LESSTHAN', ['<', '>']],
  ['COMPARE_LESSTHANOREQUALTO', ['<=', '>=']],
  ['COMPARE_GREATERTHAN', ['>', '<']],
  ['COMPARE_GREATERTHANOREQUALTO', ['>=', '<=']],
]);
const CAST_TYPES =
  /^(date|datetime|timestamp|timestamptz|timestamp with time zone|boolean|int|integer|bigint)$/i;

/**
 * The conjuncts of a filter that compare one of these columns with constants. A row that fails one fails the
 * filter.
 */
export function conditionsIn(filter: Node | undefined, fields: Field[], qualifier: string): Condition[] {
  if (!filter) return [];
  if (filter.type === 'CONJUNCTION_AND')
    return (filter.children ?? []).flatMap((child) => conditionsIn(child, fields, qualifier));
  const compared = (
    subject: Node | undefined,
    operator: Condition['operator'],
    others: (Node | undefined)[],
  ): Condition[] => {
    const field = fieldNamedBy(subject, fields, qualifier);
    const values = others.flatMap((other) => constantOf(other) ?? []);
    const isUsable =
      field && values.length === others.length && values.every((value) => keepsOrder(field, value));
    return isUsable ? [{ column: field.name, operator, values }] : [];
  };
  const { left, right, input, lower, upper, children: [first, ...rest] = [] } = filter;
  if (filter.type === 'COMPARE_BETWEEN')
    return [...compared(input, '>=', [lower]), ...compared(input, '<=', [upper])];
  if (filter.type === 'COMPARE_IN') return compared(first, '=', rest);
  const [operator, mirrored] = OPERATORS.get(filter.type ?? '') ?? [];
  return operator && mirrored
    ? [...compared(left, operator, [right]), ...compared(right, mirrored, [left])]
    : [];
}

/** Returns the conditions as SQL, which refers to columns by name. */
export function sqlOfWanted(wanted: Wanted): string {
  const sqlOf = ({ column, operator, values }: Condition): string =>
    `${identifier(column)} ${operator === '=' ? 'IN' : operator} (${values.map(({ sql }) => sql).join(', ')})`;
  return wanted.map((conditions) => `(${conditions.map(sqlOf).join(' AND ') || 'true'})`).join(' OR ');
}

function fieldNamedBy(node: Node | undefined, fields: Field[], qualifier: string): Field | undefined {
  const names =
    node?.class === 'COLUMN_REF' ? (node.column_names ?? []).map((name) => name.toLowerCase()) : [];
  const name =
    names.length === 1 || (names.length === 2 && names[0] === qualifier.toLowerCase())
      ? names.at(-1)
      : undefined;
  return fields.find((field) => field.name.toLowerCase() === name);
}

function constantOf(node: Node | undefined): Constant | undefined {
  if (node?.class === 'CAST') {
    const { type_name: type = '', children } = node.type_expr ?? {};
    const inner = CAST_TYPES.test(type) && !children && !node.try_cast ? constantOf(node.child) : undefined;
    return inner && { sql: `CAST(${inner.sql} AS ${type})` };
  }
  const { kind, text: spelt = '' } = (node?.class === 'CONSTANT' && node.literal) || {};
  if (kind === 'STRING') return { sql: text(spelt), literal: { kind: 'string', text: spelt } };
  if (kind === 'INTEGER' && /^-?\d+$/.test(spelt))
    return { sql: spelt, literal: { kind: 'whole', text: spelt } };
  return (kind === 'NUMERIC' && /^-?\d+\.\d+$/.test(spelt)) ||
    (kind === 'BOOLEAN' && /^(true|false)$/.test(spelt))
    ? { sql: spelt }
    : undefined;
}

/**
 * Whether comparing the column with this constant follows the order of the column's statistics. Text that is
 * compared with a number is cast to one, and then sorts differently. Floats are excluded, since statistics
 * leave out NaN.
 */
function keepsOrder({ type }: Field, { literal }: Constant): boolean {
  if (type.kind === 'string' || type.kind === 'enum') return literal?.kind === 'string';
  return ['int', 'long', 'decimal', 'date', 'timestamp', 'boolean'].includes(type.kind);
}
