import { isInputRow, RecordError, type InputRow } from '@laketender/table-format';
import type { Decoded } from '../stream.ts';

/** Makes a decoder of one tool's change events. With `table`, other tables' events change nothing. */
export type Envelope = (table: string | undefined) => (event: InputRow) => Decoded;

export const NO_CHANGE: Decoded = { changes: [] };

export function rowIn(value: unknown, name: string): InputRow {
  if (isInputRow(value)) return value;
  throw new RecordError(`The change event has no row in \`${name}\`.`);
}

export function unknownOperation(operation: unknown, tool: string): never {
  throw new RecordError(
    typeof operation === 'string' && /^t(runcate)?$/i.test(operation)
      ? 'The source table was truncated, and this table still has its rows.'
      : `It is not a change event of ${tool}: its operation is ${JSON.stringify(operation)?.slice(0, 40) ?? 'missing'}.`,
  );
}

/** Remembers the result for the last argument, by its JSON. */
export function rememberingLast<T, R>(make: (given: T) => R): (given: T) => R {
  let last: { json: string; result: R } | undefined;
  return (given) => {
    const json = JSON.stringify(given);
    if (last?.json !== json) last = { json, result: make(given) };
    return last.result;
  };
}
