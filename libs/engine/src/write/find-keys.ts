import { RefusedError } from '@laketender/common/errors';
import { fileGroupKey } from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { readRecordIndex } from '@laketender/table-format/metadata-table/read-indexes';
import { bucketOfFile, newBucketFileId } from '@laketender/table-format/record/bucket';
import { quoted } from '@laketender/table-format/record/change';
import { parquetScan, text } from '../duckdb/sql.ts';
import type { KeyFiles } from './key-files.ts';
import { constants, countOf, ROUTING_TASK, scopeOf, type Routing } from './routing.ts';
import { ScratchRows } from './scratch-rows.ts';

/** Bloom filters are tested for up to this many keys. With more keys, few filters rule out a file. */
const MAX_FILTERED_KEYS = 200_000;
const FILES_PER_QUERY = 200;
const UNPLACED = 'SELECT DISTINCT scope, key FROM events ANTI JOIN places USING (scope, key)';

/** Fills the DuckDB table `places`, using the index that the table is declared to have. */
export function findKeys(routing: Routing, keyFiles: KeyFiles): Promise<void> {
  const { lookup } = routing.destination.index;
  return lookup === 'files'
    ? findInFiles(routing, keyFiles)
    : lookup === 'bucket'
      ? findBuckets(routing)
      : findInIndex(routing);
}

/**
 * Hudi searches only base files. But a deleted key that is written again during a compaction is afterwards
 * only in a log, and would be inserted a second time. So the logs are searched for the keys that no base file
 * has, and for all keys under a global index, where a key may have moved.
 */
async function findInFiles(routing: Routing, keyFiles: KeyFiles): Promise<void> {
  const { shape, targets, destination } = routing;
  const bases: [grp: number, file: string][] = [];
  let asked: { scope: string; keys: Promise<string[] | null> } | undefined;
  for (const [grp, { partition, stored }] of targets.entries()) {
    const scope = scopeOf(routing, partition);
    const wanted = (): Promise<string[] | null> =>
      (asked = asked?.scope === scope ? asked : { scope, keys: keysIn(routing, scope) }).keys;
    const file = await keyFiles.ofBase(shape, stored!.slice, wanted);
    if (file) bases.push([grp, file]);
  }
  await place(routing, bases, 'SELECT scope, key FROM events');

  const open = destination.index.isGlobal ? 'SELECT scope, key FROM events' : UNPLACED;
  await routing.db.run(ROUTING_TASK, `CREATE OR REPLACE TEMP TABLE sought AS ${open}`);
  const scopes = new Set((await routing.db.run(ROUTING_TASK, 'SELECT DISTINCT scope FROM sought')).flat());
  const logs: typeof bases = [];
  for (const [grp, { partition, stored }] of targets.entries()) {
    if (!scopes.has(scopeOf(routing, partition))) continue;
    for (const file of await keyFiles.ofLogs(shape, stored!.slice)) logs.push([grp, file]);
  }
  await place(routing, logs, 'FROM sought');
}

async function keysIn(routing: Routing, scope: string): Promise<string[] | null> {
  const query = `SELECT key FROM events WHERE scope = ${text(scope)}`;
  if ((await countOf(routing, query)) > MAX_FILTERED_KEYS) return null;
  return (await routing.db.run(ROUTING_TASK, query)).flat() as string[];
}

async function place(routing: Routing, all: [grp: number, file: string][], wanted: string): Promise<void> {
  for (let start = 0; start < all.length; start += FILES_PER_QUERY) {
    const some = all.slice(start, start + FILES_PER_QUERY);
    const groups = some.map(([grp], position) => {
      const { partition } = routing.targets[grp]!;
      return [position, grp, partition, scopeOf(routing, partition)];
    });
    const stored = `SELECT scope, c0 AS key, part, grp FROM ${parquetScan(
      some.map(([, file]) => file),
      1,
    )}
      JOIN ${constants('groups(number, grp, part, scope)', groups)} ON file_index = number`;
    await routing.db.run(
      ROUTING_TASK,
      `INSERT INTO places BY NAME SELECT DISTINCT * FROM (${stored}) SEMI JOIN (${wanted}) USING (scope, key)
       ANTI JOIN places USING (key, grp)`,
    );
  }
}

async function findBuckets(routing: Routing): Promise<void> {
  const { db, targets, shape } = routing;
  const nameOf = (partition: unknown, bucket: unknown): string => JSON.stringify([partition, bucket]);
  const known = new Map<string, number>();
  for (const [grp, { partition, fileId }] of targets.entries()) {
    const name = nameOf(partition, bucketOfFile(fileId));
    if (known.has(name))
      throw new RefusedError(
        `${shape.table.storage.describe(partition)} has two file groups for the bucket of ${fileId}.`,
      );
    known.set(name, grp);
  }
  const sibling = targets[0]?.fileId ?? (await listFileGroups(shape.table))[0]?.fileId;
  const buckets: [string, number, number][] = [];
  for (const row of await db.run(
    ROUTING_TASK,
    'SELECT part, bucket, bool_and(is_delete) FROM events GROUP BY ALL ORDER BY ALL',
  )) {
    const [partition, bucket, onlyDeletes] = row as [string, number, boolean];
    const open = (): number =>
      targets.push({
        partition,
        fileId: newBucketFileId(bucket, sibling),
        stored: null,
        takesInserts: true,
      }) - 1;
    const grp = known.get(nameOf(partition, bucket)) ?? (onlyDeletes ? undefined : open());
    if (grp !== undefined) buckets.push([partition, bucket, grp]);
  }
  if (buckets.length === 0) return;
  await db.run(
    ROUTING_TASK,
    `INSERT INTO places BY NAME SELECT DISTINCT scope, key, part, grp FROM events
     JOIN ${constants('buckets(part, bucket, grp)', buckets)} USING (part, bucket)`,
  );
}

async function findInIndex(routing: Routing): Promise<void> {
  const { db, targets, shape } = routing;
  const metadata = (await openMetadataTable(shape.table))!;
  const groups = new Map(targets.map(({ partition, fileId }, grp) => [fileGroupKey(partition, fileId), grp]));
  const wanted = new Set<string>();
  for await (const rows of db.stream(ROUTING_TASK, 'SELECT key FROM events'))
    for (const [key] of rows) wanted.add(key as string);

  const found = new ScratchRows(db.newFile(), ['string', 'string', 'int']);
  try {
    for await (const { recordKey, partition, fileId } of readRecordIndex(metadata, (key) =>
      wanted.has(key),
    )) {
      const grp = groups.get(fileGroupKey(partition, fileId));
      if (grp === undefined) {
        throw new RefusedError(
          `${shape.table.storage.location}: its record index has the key ${quoted(recordKey)} in the file group ` +
            `${fileId}, which is gone. Have Hudi rebuild the index.`,
        );
      }
      found.add([recordKey, partition, grp]);
      await found.flushIfFull();
    }
    await found.finish();
  } finally {
    await found.close();
  }
  await db.run(
    ROUTING_TASK,
    `INSERT INTO places BY NAME SELECT '' AS scope, c0 AS key, c1 AS part, c2 AS grp FROM ${found.scan}`,
  );
}
