import {
  RecordError,
  type InputRow,
  type LogPosition,
  type RowChange,
} from '@laketender/table-format/record/change';
import { isInputRow } from '@laketender/table-format/record/json';
import { isZeroDate, typeOfMySql } from '../mysql/types.ts';
import {
  logPositionOf,
  NO_CHANGE,
  memoizeLast,
  rowIn,
  unknownOperation,
  type Envelope,
} from './change-events.ts';

// Decodes the JSON change events of Canal and Maxwell. In both, `old` has only the columns that an update
// changed.

export const canalEvents: Envelope = (isWanted) => {
  const columnsOf = memoizeLast((types: InputRow) =>
    Object.entries(types).map(([name, type]) => ({
      name,
      type: typeOfMySql(String(type)) ?? { kind: 'string' as const },
    })),
  );
  return (event) => {
    const { type, data, old, mysqlType } = event;
    if ((event.isDdl === true && type !== 'TRUNCATE') || !isWanted(event.database, '', event.table))
      return NO_CHANGE;
    if (type !== 'INSERT' && type !== 'UPDATE' && type !== 'DELETE') unknownOperation(type, 'Canal');
    if (!Array.isArray(data)) throw new RecordError('The change event has no list of rows in `data`.');
    const columns = isInputRow(mysqlType) ? columnsOf(mysqlType) : undefined;
    // Canal sends every value as text, and bytes as Latin-1 characters.
    const convert = (given: unknown): InputRow => {
      const row = { ...rowIn(given, 'data') };
      for (const { name, type } of columns ?? []) {
        const value = row[name];
        if (typeof value === 'string' && type.kind === 'bytes') row[name] = Buffer.from(value, 'latin1');
        else if (isZeroDate(value, type)) row[name] = null;
      }
      return row;
    };
    const changes = data.map((row, i) =>
      changeOf(type === 'DELETE', convert(row), Array.isArray(old) && old[i] ? convert(old[i]) : undefined),
    );
    return { changes, columns };
  };
};

export const maxwellEvents: Envelope = (isWanted) => (event) => {
  const { type, data, old } = event;
  const isNoRow = /^(bootstrap-(start|complete)|(table|database)-\w+)$/.test(String(type));
  if (isNoRow || !isWanted(event.database, '', event.table)) return NO_CHANGE;
  if (!/^((bootstrap-)?insert|update|delete)$/.test(String(type))) unknownOperation(type, 'Maxwell');
  const isLogged = typeof event.position === 'string' && type !== 'bootstrap-insert';
  const position = isLogged
    ? logPositionOf(String(event.position).split(':'), Number(event.ts) * 1000)
    : undefined;
  return {
    changes: [changeOf(type === 'delete', rowIn(data, 'data'), isInputRow(old) ? old : undefined, position)],
  };
};

function changeOf(
  isDelete: boolean,
  row: InputRow,
  old: InputRow | undefined,
  position?: LogPosition,
): RowChange {
  const event = { position };
  return isDelete
    ? { op: 'delete', row, event }
    : { op: 'upsert', row, event, before: old && { ...row, ...old } };
}
