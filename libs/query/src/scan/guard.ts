import { columnName, identifier, member, sqlType, structOf } from '@laketender/engine/duckdb/sql';
import { isMetaField, type Field } from '@laketender/table-format/avro/table-schema';
import { topColumnOf, type TableConfig } from '@laketender/table-format/properties/table-config';
import { QueryError } from '../sql/query-error.ts';
import type { Sandbox } from '../sql/sandbox.ts';

type Mask = 'redact' | 'hash' | 'partial' | { partial: { first: number; last: number } } | { sql: string };

/** What a caller may see of a table. */
export interface Guard {
  /** The masks set on the table itself. A mask for a column that the table lacks is ignored. */
  masks: Record<string, Mask>;
  view?: { columns: string[] | null; filter: string | null; masks: Record<string, Mask> } | undefined;
  /** The key for `hash` masks, in hexadecimal, at most 64 bytes. It never enters the sandbox. */
  hashKey: string;
}

/** A guard as SQL, which refers to a row's columns by name. */
export interface Guarded {
  filter: string;
  columns: { name: string; value: string; isMasked: boolean }[];
}

const HIDDEN = '****';

export async function guarded(
  sandbox: Sandbox,
  fields: Field[],
  config: TableConfig,
  guard: Guard | undefined,
): Promise<Guarded> {
  const { view, hashKey = '' } = guard ?? {};
  const fieldNamed = (name: string): Field => {
    const field = fields.find((each) => each.name.toLowerCase() === name.toLowerCase());
    if (!field) throw new QueryError('invalid', `The table has no column ${JSON.stringify(name)}.`);
    return field;
  };
  const masks = new Map([
    ...Object.entries(guard?.masks ?? {}).map(([name, mask]) => [name.toLowerCase(), mask] as const),
    ...Object.entries(view?.masks ?? {}).map(
      ([name, mask]) => [fieldNamed(name).name.toLowerCase(), mask] as const,
    ),
  ]);
  // Meta columns repeat the values of key and partition fields.
  const repeats = {
    _hoodie_record_key: config.recordKeyFields,
    _hoodie_partition_path: config.partitionFields,
  };
  // A row's file and its place in that file follow from its partition, its bucket and any sort order.
  for (const meta of masks.size > 0 ? ['_hoodie_file_name', '_hoodie_commit_seqno'] : [])
    if (!masks.has(meta)) masks.set(meta, 'redact');
  for (const [meta, sources] of Object.entries(repeats)) {
    const isMasked = sources.some((path) => masks.has(topColumnOf(path).toLowerCase()));
    if (isMasked && !masks.has(meta)) masks.set(meta, 'redact');
  }

  const shown = view
    ? (view.columns?.map(fieldNamed) ?? fields.filter(({ name }) => !isMetaField(name)))
    : fields;
  const columns: Guarded['columns'] = [];
  for (const field of new Set(shown)) {
    const mask = masks.get(field.name.toLowerCase());
    const value = mask ? await masked(sandbox, field, mask, hashKey) : identifier(field.name);
    columns.push({ name: field.name, value, isMasked: mask !== undefined });
  }
  return { filter: view?.filter ? await sandbox.expression(view.filter) : 'true', columns };
}

/**
 * SQL for a change feed's rows, by position, with the table's masks applied to each before and after image
 * and to the partition path.
 */
export function maskedChanges(
  rows: string,
  sourceTable: Field[],
  stored: Field[],
  { columns }: Guarded,
): string {
  const valueOf = (name: string): string =>
    columns.find((each) => each.name === name)?.value ?? identifier(name);
  const path = sourceTable.findIndex(({ name }) => name === '_hoodie_partition_path');
  // No column of a table has a name that begins with "#".
  const own = (position: number): string => identifier(`#${position}`);
  let query = `SELECT ${sourceTable.map((_, i) => `${columnName(i)} AS ${own(i)}`).join(', ')} FROM (${rows})`;
  for (const [position, { type }] of sourceTable.entries()) {
    if (type.kind !== 'record') continue;
    const members = stored.map(({ name, type: storedType }) => {
      const at = type.fields.findIndex((field) => field.name === name);
      const value =
        at >= 0
          ? member(own(position), at)
          : name === sourceTable[path]?.name
            ? own(path)
            : `CAST(NULL AS ${sqlType(storedType)})`;
      return `${value} AS ${identifier(name)}`;
    });
    const image = `CASE WHEN ${own(position)} IS NOT NULL THEN ${structOf(type.fields.map(({ name }) => [name, valueOf(name)]))} END`;
    const isLast = position === sourceTable.findLastIndex((field) => field.type.kind === 'record');
    const values = sourceTable.map((field, i) =>
      i === position ? image : i === path && isLast ? valueOf(field.name) : own(i),
    );
    query = `SELECT ${values.map((value, i) => `${value} AS ${own(i)}`).join(', ')} FROM (SELECT *, ${members.join(', ')} FROM (${query}))`;
  }
  return `SELECT ${sourceTable.map((_, i) => `${own(i)} AS ${columnName(i)}`).join(', ')} FROM (${query})`;
}

async function masked(sandbox: Sandbox, { name, type }: Field, mask: Mask, hashKey: string): Promise<string> {
  const asText = `CAST(${identifier(name)} AS VARCHAR)`;
  if (mask === 'redact') return `CAST(NULL AS ${sqlType(type)})`;
  if (mask === 'hash') return hmacOf(`encode(${asText})`, hashKey);
  if (mask !== 'partial' && 'sql' in mask) return sandbox.expression(mask.sql);
  const { first, last } = mask === 'partial' ? { first: 0, last: 4 } : mask.partial;
  // At least half of any value stays hidden, and so does its length.
  return `CASE WHEN length(${asText}) >= ${2 * (first + last)} THEN left(${asText}, ${first}) || '${HIDDEN}' || right(${asText}, ${last})
    WHEN ${asText} IS NOT NULL THEN '${HIDDEN}' END`;
}

/** HMAC-SHA-256 (RFC 2104), in hexadecimal. */
function hmacOf(bytes: string, hashKey: string): string {
  const key = Buffer.concat([Buffer.from(hashKey, 'hex')], 64);
  const padded = (pad: number): string =>
    `unhex('${Buffer.from(key.map((byte) => byte ^ pad)).toString('hex')}')`;
  return `sha256(${padded(0x5c)} || unhex(sha256(${padded(0x36)} || ${bytes})))`;
}
