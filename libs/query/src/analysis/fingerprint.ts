import type { Node } from '../sql/syntax.ts';
import { argumentsOf, nameOfCall } from './nodes.ts';

const SYNONYMS = new Map(
  Object.entries({
    mean: 'avg',
    datetrunc: 'date_trunc',
    datepart: 'date_part',
    lcase: 'lower',
    ucase: 'upper',
    ceiling: 'ceil',
    substr: 'substring',
    len: 'length',
    dayofmonth: 'day',
  }),
);
const MIRRORED = new Map([
  ['COMPARE_GREATERTHAN', 'COMPARE_LESSTHAN'],
  ['COMPARE_GREATERTHANOREQUALTO', 'COMPARE_LESSTHANOREQUALTO'],
]);
const SYMMETRIC = ['COMPARE_EQUAL', 'COMPARE_NOTEQUAL', 'COMPARE_DISTINCT_FROM', 'COMPARE_NOT_DISTINCT_FROM'];
const IGNORED = /^(query_location.*|qualified_name|schema|is_operator|is_implicit)$/;

export function usualNameOf(call: Node): string {
  return SYNONYMS.get(nameOfCall(call)) ?? nameOfCall(call);
}

/**
 * Returns a text that is equal for two bound expressions only if they have the same values. Differences of
 * mere spelling are ignored.
 */
export function fingerprint(node: Node): string {
  return printOf({ ...node, alias: undefined });
}

export function distinctOf(nodes: Node[]): Node[] {
  return [...new Map(nodes.map((node) => [fingerprint(node), node])).values()];
}

export function positionIn(nodes: Node[], wanted: Node): number {
  return nodes.map(fingerprint).indexOf(fingerprint(wanted));
}

function printOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(printOf).join()}]`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const node = value as Node;
  const { type = '', left, right, children = [] } = node;
  const inAnyOrder = (nodes: unknown[]): string => `{${nodes.map(printOf).sort().join()}}`;
  if (node.leaf !== undefined) return `${node.leaf}.${JSON.stringify(node.column_names!.at(-1))}`;
  if (MIRRORED.has(type)) return printOf({ ...node, type: MIRRORED.get(type), left: right, right: left });
  if (SYMMETRIC.includes(type)) return type + inAnyOrder([left, right]);
  if (node.class === 'CONJUNCTION') return type + inAnyOrder(children);
  if (type === 'COMPARE_IN') return type + printOf(children[0]) + inAnyOrder(children.slice(1));
  // `+` also concatenates lists, and then the order of its operands matters.
  const addsScalars =
    nameOfCall(node) === '+' &&
    argumentsOf(node).some((each) => each.isScalar ?? each.literal?.kind.match(/INTEGER|NUMERIC/));
  if (node.class === 'FUNCTION' && (addsScalars || nameOfCall(node) === '*'))
    return nameOfCall(node) + inAnyOrder(node.arguments ?? []);
  const spelt = {
    ...node,
    function_name: node.function_name && usualNameOf(node),
    type_name: (node as { type_name?: string }).type_name?.toUpperCase(),
  };
  const members = Object.entries(spelt).filter(([key, each]) => each !== undefined && !IGNORED.test(key));
  return `(${members
    .map(([key, each]) => `${key}:${printOf(each)}`)
    .sort()
    .join()})`;
}
