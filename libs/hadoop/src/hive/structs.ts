import {
  bool,
  i16,
  i32,
  i64,
  list,
  string,
  stringMap,
  struct,
  type Codec,
  type Fields,
  type ValueOf,
} from '../thrift/codecs.ts';

// The parts of the Hive metastore's interface that we use. They are the same from Hive 2.3 on.

const column = struct({ name: [1, string], type: [2, string], comment: [3, string] });

const descriptor = struct({
  cols: [1, list(column)],
  location: [2, string],
  inputFormat: [3, string],
  outputFormat: [4, string],
  serdeInfo: [7, struct({ serializationLib: [2, string], parameters: [3, stringMap] })],
  parameters: [10, stringMap],
});

const table = struct({
  tableName: [1, string],
  dbName: [2, string],
  owner: [3, string],
  sd: [7, descriptor],
  partitionKeys: [8, list(column)],
  parameters: [9, stringMap],
  tableType: [12, string],
});
export type HiveTable = ValueOf<typeof table>;

const partition = struct({
  values: [1, list(string)],
  dbName: [2, string],
  tableName: [3, string],
  sd: [6, descriptor],
  parameters: [7, stringMap],
});

const lockId = struct({ lockid: [1, i64] });
const lockResponse = struct({ lockid: [1, i64], state: [2, i32] });
const lockComponent = struct({
  type: [1, i32],
  level: [2, i32],
  dbname: [3, string],
  tablename: [4, string],
  operationType: [6, i32],
});
const shownLock = struct({
  lockid: [1, i64],
  lastheartbeat: [8, i64],
  user: [10, string],
  hostname: [11, string],
  agentInfo: [13, string],
});
export type ShownLock = ValueOf<typeof shownLock>;

const nothing = struct({});
const OF_TABLE = { db: [1, string], table: [2, string] } as const;

/** `exceptions` names what the method throws, in the order of their ids from 1. */
function method<const Parameters extends Fields, Result>(
  parameters: Parameters,
  result: Codec<Result>,
  ...exceptions: string[]
) {
  return { parameters: struct(parameters), result, exceptions };
}

export const METHODS = {
  set_ugi: method({ user: [1, string], groups: [2, list(string)] }, list(string)),
  get_all_databases: method({}, list(string)),
  create_database: method({ database: [1, struct({ name: [1, string] })] }, nothing, 'AlreadyExists'),
  get_all_tables: method({ db: [1, string] }, list(string)),
  get_table_req: method(
    { request: [1, struct(OF_TABLE)] },
    struct({ table: [1, table] }),
    'Meta',
    'NoSuchObject',
  ),
  get_table_objects_by_name_req: method(
    { request: [1, struct({ db: [1, string], tables: [2, list(string)] })] },
    struct({ tables: [1, list(table)] }),
    ...['Meta', 'InvalidOperation', 'UnknownDB'],
  ),
  create_table: method({ table: [1, table] }, nothing, 'AlreadyExists'),
  alter_table_with_environment_context: method(
    { ...OF_TABLE, changed: [3, table], context: [4, struct({ properties: [1, stringMap] })] },
    nothing,
  ),
  get_partition_names: method({ ...OF_TABLE, max: [3, i16] }, list(string)),
  get_partitions_by_names: method({ ...OF_TABLE, names: [3, list(string)] }, list(partition)),
  add_partitions_req: method(
    {
      request: [
        1,
        struct({ ...OF_TABLE, parts: [3, list(partition)], ifNotExists: [4, bool], needResult: [5, bool] }),
      ],
    },
    nothing,
  ),
  drop_partition: method(
    { ...OF_TABLE, values: [3, list(string)], deleteData: [4, bool] },
    bool,
    'NoSuchObject',
  ),
  lock: method(
    {
      request: [
        1,
        struct({
          component: [1, list(lockComponent)],
          user: [3, string],
          hostname: [4, string],
          agentInfo: [5, string],
        }),
      ],
    },
    lockResponse,
  ),
  check_lock: method({ request: [1, lockId] }, lockResponse, 'NoSuchTxn', 'TxnAborted', 'NoSuchLock'),
  heartbeat: method({ request: [1, lockId] }, nothing, 'NoSuchLock'),
  unlock: method({ request: [1, lockId] }, nothing, 'NoSuchLock'),
  show_locks: method({ request: [1, struct(OF_TABLE)] }, struct({ locks: [1, list(shownLock)] })),
};
