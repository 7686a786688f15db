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

/** Caches the compiled check of each declaration, since a long timeline has a million fields to check. */
const checks = new WeakMap<object, Check>();

/**
 * Throws unless each declared field of `value` has the declared type. A field that is not in `required` may
 * be null or missing. A timeline file can hold anything, since it is plain JSON or is read with its own
 * embedded schema.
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
    // A name that is not in `KINDS` refers to a record.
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
    // Hudi leaves null values in its maps of strings.
    for (const member of Object.values(members))
      if (member !== null || values !== 'string') ofEntry(member, required);
  };
}

function expectKind(value: unknown, name: string, kind: string): void {
  const found = value === null ? 'null' : Array.isArray(value) ? 'list' : typeof value;
  if (found !== kind) throw new Error(`${name} is of the type ${found}, and not ${kind}`);
}
