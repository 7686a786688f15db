import type { Declared } from './declare.ts';

interface Node {
  type?: string;
  fields?: { name: string; type: Declared }[];
  items?: Declared;
  values?: Declared;
}

const KINDS = new Map([
  ['string', 'string'],
  ['boolean', 'boolean'],
  ...['int', 'long', 'double'].map((type) => [type, 'number'] as const),
]);

/**
 * A timeline file is read by the schema that it carries, or is plain JSON, so it can hold anything. This throws unless
 * each field that we declare has the declared type. One that is not `required` may be null or missing.
 */
export function checkShape(
  value: unknown,
  declared: Declared,
  required: string[] = [],
  name = 'the record',
): void {
  if (Array.isArray(declared)) {
    if (value === null || value === undefined) {
      if (required.includes(name)) throw new Error(`${name} is missing`);
      return;
    }
    return checkShape(value, declared[1] as Declared, required, name);
  }
  // Any other name is that of a record.
  if (typeof declared === 'string') return expectKind(value, name, KINDS.get(declared) ?? 'object');

  const { fields = [], items, values } = declared as Node;
  expectKind(value, name, items ? 'list' : 'object');
  const members = value as Record<string, unknown>;
  for (const field of fields) checkShape(members[field.name], field.type, required, field.name);
  const inner = items ?? values;
  if (!inner) return;
  for (const member of Object.values(members)) {
    // Hudi leaves nulls in its maps of text.
    if (member !== null || values !== 'string') checkShape(member, inner, required, `an entry of ${name}`);
  }
}

function expectKind(value: unknown, name: string, kind: string): void {
  const found = value === null ? 'null' : Array.isArray(value) ? 'list' : typeof value;
  if (found !== kind) throw new Error(`${name} is of the type ${found}, and not ${kind}`);
}
