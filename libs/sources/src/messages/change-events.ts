import { RecordError, type InputRow, type LogPosition } from '@laketender/table-format/record/change';
import { isInputRow, numeralOf } from '@laketender/table-format/record/json';
import type { Decoded } from '../stream.ts';
import type { TableFilter } from './source-tables.ts';

/** Makes a decoder for one CDC tool's change events. Events of other tables yield no changes. */
export type Envelope = (isWanted: TableFilter) => (event: InputRow) => Decoded;

export const NO_CHANGE: Decoded = { changes: [] };

export function rowIn(value: unknown, name: string): InputRow {
  if (isInputRow(value)) return value;
  throw new RecordError(`The change event has no row in \`${name}\`.`);
}

/**
 * Thrown for an event that truncates its table. The truncation cannot be applied, because the topic does not
 * say which events of its other partitions came before it.
 */
export class TruncationError extends RecordError {}

export function unknownOperation(operation: unknown, tool: string): never {
  if (typeof operation === 'string' && /^t(runcate)?$/i.test(operation))
    throw new TruncationError('The source table was truncated, and this table still has its rows.');
  throw new RecordError(
    `It is not a change event of ${tool}: its operation is ${JSON.stringify(operation)?.slice(0, 40) ?? 'missing'}.`,
  );
}

/**
 * Builds a log position from parts that are each a number, or a name that ends in a number, such as a binary
 * log's. Returns undefined if a part is 0, which some servers send for no position.
 */
export function logPositionOf(parts: unknown[], time: unknown): LogPosition | undefined {
  const numbers = parts.map(
    (part) =>
      /(?:^|[.-])0*([1-9]\d{0,19})$/.exec(typeof part === 'string' ? part : (numeralOf(part) ?? ''))?.[1],
  );
  if (numbers.includes(undefined)) return undefined;
  const ms = Number(numeralOf(time));
  return {
    offset: numbers.map((each) => each!.padStart(20, '0')).join(''),
    time: Number.isSafeInteger(ms) ? ms : 0,
  };
}

/** Memoizes `make` for its last argument, which is compared as JSON. */
export function memoizeLast<T, R>(make: (given: T) => R): (given: T) => R {
  let last: { json: string; result: R } | undefined;
  return (given) => {
    const json = JSON.stringify(given);
    if (last?.json !== json) last = { json, result: make(given) };
    return last.result;
  };
}
