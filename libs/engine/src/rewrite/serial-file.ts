import type { Bound, ColumnRange, NewBaseFile } from '@laketender/table-format/metadata-table/new-base-file';

/** A bound as text, since JSON has no bigint, bytes, NaN, infinity or negative zero. */
type SerialBound = boolean | null | { kind: 'number' | 'bigint' | 'string' | 'bytes'; text: string };

/** A `NewBaseFile` that survives JSON and structured cloning. */
export interface SerialFile extends Omit<NewBaseFile, 'columns'> {
  columns: (Omit<ColumnRange, 'min' | 'max'> & Record<'min' | 'max', SerialBound>)[];
}

export function serializeFile(file: NewBaseFile): SerialFile {
  const columns = file.columns.map((range) => ({
    ...range,
    min: serializeBound(range.min),
    max: serializeBound(range.max),
  }));
  return { ...file, columns };
}

export function deserializeFile(file: SerialFile): NewBaseFile {
  const columns = file.columns.map((range) => ({
    ...range,
    min: deserializeBound(range.min),
    max: deserializeBound(range.max),
  }));
  return { ...file, columns };
}

function serializeBound(bound: Bound | null): SerialBound {
  if (bound === null || typeof bound === 'boolean') return bound;
  if (typeof bound === 'string') return { kind: 'string', text: bound };
  if (typeof bound === 'bigint') return { kind: 'bigint', text: String(bound) };
  if (typeof bound === 'number') return { kind: 'number', text: Object.is(bound, -0) ? '-0' : String(bound) };
  return { kind: 'bytes', text: bound.toString('base64') };
}

function deserializeBound(bound: SerialBound): Bound | null {
  if (bound === null || typeof bound === 'boolean') return bound;
  switch (bound.kind) {
    case 'string':
      return bound.text;
    case 'bigint':
      return BigInt(bound.text);
    case 'number':
      return Number(bound.text);
    case 'bytes':
      return Buffer.from(bound.text, 'base64');
  }
}
