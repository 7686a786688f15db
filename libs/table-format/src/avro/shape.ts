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

type Check = (value: unknown, required: string[]) => void;

/** A long timeline has a million fields, so each declaration is worked out once. */
const checks = new WeakMap<object, Check>();

/**
 * A timeline file is read by the schema that it carries, or is plain JSON, so it can hold anything. This throws unless
 * each field that we declare has the declared type. One that is not `required` may be null or missing.
 */
export function checkShape(value: unknown, declared: object, required: string[] = []): void {
  const check = checks.get(declared) ?? checkOf(declared, 'the record');
  checks.set(declared, check);
  check(value, required);
}

function checkOf(declared: Declared, name: string): Check {
  if (Array.isArray(declared)) {
    const check = checkOf(declared[1] as Declared, name);
    return (value, required) => {
      if (value !== null && value !== undefined) check(value, required);
      else if (required.includes(name)) throw new Error(`${name} is missing`);
    };
  }
  if (typeof declared === 'string') {
    // Any other name is that of a record.
    const kind = KINDS.get(declared) ?? 'object';
    return (value) => expectKind(value, name, kind);
  }

  const { fields = [], items, values } = declared as Node;
  const ofFields = fields.map((field) => ({ field: field.name, check: checkOf(field.type, field.name) }));
  const inner = items ?? values;
  const ofEntry = inner && checkOf(inner, `an entry of ${name}`);
  return (value, required) => {
    expectKind(value, name, items ? 'list' : 'object');
    const members = value as Record<string, unknown>;
    for (const { field, check } of ofFields) check(members[field], required);
    if (!ofEntry) return;
    // Hudi leaves nulls in its maps of text.
    for (const member of Object.values(members))
      if (member !== null || values !== 'string') ofEntry(member, required);
  };
}

function expectKind(value: unknown, name: string, kind: string): void {
  const found = value === null ? 'null' : Array.isArray(value) ? 'list' : typeof value;
  if (found !== kind) throw new Error(`${name} is of the type ${found}, and not ${kind}`);
}
