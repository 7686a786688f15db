import { RefusedError, UnsupportedError } from '@laketender/common/errors';
import { withMetaFields, type TableSchema } from '@laketender/table-format/avro/table-schema';
import { fileGroupKey } from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { declaredSchemaOf, schemaOnReadOf } from '@laketender/table-format/file-system-view/resolve-schema';
import { groupsClaimedBy } from '@laketender/table-format/instants/pending-services';
import { quoted, type TypedColumn } from '@laketender/table-format/record/change';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { primitivesOf, type Measured } from '../base-file/read-back.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { shapeWith } from '../merge/table-shape.ts';
import type { Batch } from './batch.ts';
import type { ChangeOrder } from './change-order.ts';
import type { Destination } from './destination.ts';
import { findKeys } from './find-keys.ts';
import type { KeyFiles } from './key-files.ts';
import { placeInserts } from './place-inserts.ts';
import type { WriteOperation } from './receipt.ts';
import { resolveKeyLocations } from './resolve-key-locations.ts';
import {
  constants,
  countOf,
  NEW_PLACES,
  ROUTING_TASK,
  storedTargets,
  type Routing,
  type Target,
} from './routing.ts';
import { RowEncoder } from './row-encoder.ts';
import { dropStaleVersions } from './stale-versions.ts';
import { TextOrder } from './text-order.ts';

export interface WriteRequest {
  db: DuckDbSession;
  keyFiles: KeyFiles;
  destination: Destination;
  batch: Batch;
  operation: WriteOperation;
  /** Set for a stream whose changes can arrive late. */
  order: ChangeOrder | undefined;
  /** The columns whose types the user has given. */
  declared: TypedColumn[] | undefined;
  fileBytes: number;
  smallFileBytes: number | undefined;
}

/** What a write does to one file group. */
export interface Change extends Target {
  grp: number;
  /** Whether the file group gets a new base file, rather than a log. */
  isRewritten: boolean;
  records: number;
  deletes: number;
}

/** Where each record goes. The table `routes` in the DuckDB session has each `pos` with its `grp`. */
export interface WritePlan extends Routing {
  /** The table's schema after the write, without the meta fields. */
  schema: TableSchema;
  /** The table's schema before the write, as JSON. */
  storedSchema: string | undefined;
  addedColumns: string[];
  widenedColumns: Measured[];
  changes: Change[];
  keyFiles: KeyFiles;
  /** The file groups that a pending service is to replace. */
  claimed: Set<string>;
  keys: { inserted: number; updated: number; deleted: number };
}

/** What the meta fields add to a compressed row. */
const META_BYTES = 8;

/** Finds the file group of every record. It writes nothing to the table. */
export async function planWrite(table: HudiTable, request: WriteRequest): Promise<WritePlan> {
  const { db, batch, destination, operation } = request;
  const partitions = await loadEvents(table, request);
  const targets = await storedTargets(table, destination.index.isGlobal ? undefined : partitions);
  const slices = targets.map(({ stored }) => stored!.slice);
  const storedSchema = await declaredSchemaOf(table);
  const before = storedSchema ? withMetaFields(storedSchema, []) : destination.schema;
  const { schema } = new RowEncoder(destination, before).with(batch.schema.fields);
  if (storedSchema && schema !== before && (await schemaOnReadOf(table)))
    throw new UnsupportedError(
      `${table.storage.location}: changing the schema of a table with schema-on-read is not supported.`,
    );
  const shape = await shapeWith(table, schema, slices);
  shape.committed.assertNoGroupLost(slices, destination.index.isGlobal ? undefined : new Set(partitions));
  batch.checkFits(schema);

  const routing = { db, shape, destination, targets };
  const isOrdered = shape.ruleFor(false).ordering.length > 0;
  await request.order?.dropLate(isOrdered);
  if (isOrdered && storedSchema && !destination.hasOwnKeys)
    await new TextOrder(batch.orderingFields, schema, request.declared).checkVersions(
      routing,
      request.keyFiles,
    );
  await dropStaleVersions(routing, request.keyFiles);
  await request.order?.noteAccepted();
  if (batch.deletes > 0) await dropSuperseded(db);
  const mustBeNew = operation === 'insert' || operation === 'bulk-insert';
  if (mustBeNew) await refuseRepeatedKeys(db);
  await findKeys(routing, request.keyFiles);
  await resolveKeyLocations(routing, mustBeNew);
  const updated = await countOf(
    routing,
    'SELECT DISTINCT key, part FROM places SEMI JOIN (FROM events WHERE NOT is_delete) USING (key, part)',
  );
  const claimed = await claimedGroups(table);
  const inserted = await placeInserts(routing, {
    fileBytes: request.fileBytes,
    smallFileBytes: request.smallFileBytes,
    rowBytes: batch.spool.bytes / Math.max(1, batch.records - batch.deletes) + META_BYTES,
    isOpen: (partition, fileId) =>
      operation !== 'bulk-insert' && !claimed.has(fileGroupKey(partition, fileId)),
  });
  const changes = await routeRecords(routing);
  const ofNewBuckets = destination.index.lookup === 'bucket' ? await keysOfNewGroups(routing, changes) : 0;
  return {
    ...routing,
    schema,
    storedSchema: storedSchema?.text,
    addedColumns: schema.fields.slice(before.fields.length).map(({ name }) => name),
    widenedColumns: widenedBetween(before, schema),
    changes,
    claimed,
    keyFiles: request.keyFiles,
    keys: mustBeNew
      ? { inserted: inserted + updated, updated: 0, deleted: 0 }
      : {
          inserted: inserted + ofNewBuckets,
          updated: updated - ofNewBuckets,
          deleted: changes.reduce((sum, { deletes }) => sum + deletes, 0),
        },
  };
}

/** Creates the table `events`, and returns the partitions of the events. */
async function loadEvents(table: HudiTable, { db, batch, destination }: WriteRequest): Promise<string[]> {
  const records = await batch.seal();
  const scope = destination.index.isGlobal ? "''" : 'part';
  await db.run(
    ROUTING_TASK,
    `CREATE OR REPLACE TEMP TABLE events AS
       SELECT * EXCLUDE (is_everywhere), ${scope} AS scope, false AS is_late FROM (${records}) WHERE NOT is_everywhere;
     ${NEW_PLACES}`,
  );
  const partitions = new Set(
    (await db.run(ROUTING_TASK, 'SELECT DISTINCT part FROM events ORDER BY ALL')).flat() as string[],
  );
  if (!batch.hasDeletesInEveryPartition) return [...partitions];
  for (const { partition } of await listFileGroups(table)) partitions.add(partition);
  if (partitions.size > 0)
    await db.run(
      ROUTING_TASK,
      `INSERT INTO events BY NAME SELECT pos, key, is_delete, ord, bucket, false AS is_late, folder AS part, folder AS scope
       FROM (${records}), ${constants(
         'folders(folder)',
         [...partitions].map((each) => [each]),
       )} WHERE is_everywhere`,
    );
  return [...partitions];
}

/** Every remaining delete wins, so a key's events before its last delete are dropped. */
async function dropSuperseded(db: DuckDbSession): Promise<void> {
  await db.run(
    ROUTING_TASK,
    `DELETE FROM events USING (SELECT scope, key, max(pos) AS last FROM events WHERE is_delete GROUP BY ALL) gone
     WHERE gone.scope = events.scope AND gone.key = events.key AND events.pos < gone.last`,
  );
}

function widenedBetween(before: TableSchema, after: TableSchema): Measured[] {
  const leavesOf = ({ fields }: TableSchema): Measured[] =>
    fields.flatMap(({ name, type }) => primitivesOf(name, type, ''));
  const old = new Map(leavesOf(before).map(({ name, type }) => [name, JSON.stringify(type)]));
  return leavesOf(after).filter(({ name, type }) => old.has(name) && old.get(name) !== JSON.stringify(type));
}

async function refuseRepeatedKeys(db: DuckDbSession): Promise<void> {
  const [found] = await db.run(
    ROUTING_TASK,
    'SELECT key FROM events GROUP BY scope, key HAVING count(*) > 1 LIMIT 1',
  );
  if (found)
    throw new RefusedError(
      `The key ${quoted(found[0] as string)} is given twice. Upsert to keep its last version.`,
    );
}

async function claimedGroups(table: HudiTable): Promise<Set<string>> {
  const claims = await Promise.all(
    table.timeline.pendingWrites.map((instant) => groupsClaimedBy(table, instant)),
  );
  return new Set(claims.flatMap((groups) => groups ?? []));
}

async function routeRecords({ db, targets, shape }: Routing): Promise<Change[]> {
  await db.run(
    ROUTING_TASK,
    'CREATE OR REPLACE TEMP TABLE routes AS SELECT pos, grp FROM events JOIN places USING (key, part) WHERE NOT is_delete',
  );
  const counts = await db.run(
    ROUTING_TASK,
    `SELECT grp, count(pos)::INTEGER, count(key)::INTEGER FROM (FROM routes UNION ALL BY NAME FROM deletes) GROUP BY ALL ORDER BY ALL`,
  );
  return (counts as [number, number, number][]).map(([grp, records, deletes]) => {
    const target = targets[grp]!;
    return {
      ...target,
      grp,
      records,
      deletes,
      isRewritten: target.takesInserts || shape.table.config.type === 'COPY_ON_WRITE',
    };
  });
}

function keysOfNewGroups(routing: Routing, changes: Change[]): Promise<number> {
  const groups = changes.filter(({ stored }) => !stored).map(({ grp }) => grp);
  return countOf(
    routing,
    `FROM places SEMI JOIN (FROM events WHERE NOT is_delete) USING (key, part) WHERE grp IN (${[-1, ...groups].join()})`,
  );
}
