import type { DuckDBType } from '@duckdb/node-api';
import type { DataType } from '@laketender/table-format/avro/table-schema';
import {
  decimalType,
  nullableSlot,
  recordType,
  TIMESTAMP,
} from '@laketender/table-format/record/column-types';
import { duckdb } from './api.ts';

const PRIMITIVES: [DataType, string][] = [
  [{ kind: 'boolean' }, 'BOOLEAN'],
  [{ kind: 'int' }, 'TINYINT SMALLINT INTEGER UTINYINT USMALLINT'],
  [{ kind: 'long' }, 'BIGINT UINTEGER HUGEINT'],
  [decimalType(20, 0)!, 'UBIGINT'],
  [{ kind: 'float' }, 'FLOAT'],
  [{ kind: 'double' }, 'DOUBLE'],
  [{ kind: 'string' }, 'VARCHAR ENUM UUID TIME TIME_TZ TIME_NS INTERVAL SQLNULL'],
  [{ kind: 'bytes' }, 'BLOB'],
  [{ kind: 'date' }, 'DATE'],
  [TIMESTAMP, 'TIMESTAMP TIMESTAMP_S TIMESTAMP_MS TIMESTAMP_TZ'],
];

/**
 * Returns the type in which a Hudi table stores values of a DuckDB type. A sum of whole numbers (HUGEINT) is
 * a long, as it is in Spark.
 */
export function dataTypeOf(type: DuckDBType, refuse: () => never): DataType {
  if (type instanceof duckdb.DuckDBDecimalType) return decimalType(type.width, type.scale) ?? refuse();
  if (type instanceof duckdb.DuckDBListType || type instanceof duckdb.DuckDBArrayType)
    return { kind: 'array', element: nullableSlot(dataTypeOf(type.valueType, refuse)) };
  if (type instanceof duckdb.DuckDBMapType)
    return { kind: 'map', value: nullableSlot(dataTypeOf(type.valueType, refuse)) };
  if (type instanceof duckdb.DuckDBStructType)
    return recordType(
      type.entryNames.map((name, i) => ({ name, type: dataTypeOf(type.entryTypes[i]!, refuse) })),
    );
  return (
    PRIMITIVES.find(([, names]) => names.split(' ').includes(duckdb.DuckDBTypeId[type.typeId]))?.[0] ??
    refuse()
  );
}
