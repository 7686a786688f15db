import type { Query } from './connection.ts';
import { PUBLISHES_GENERATED, type Leaf, type SourceTable } from './source-table.ts';

// PostgreSQL fails every UPDATE and DELETE of a published table whose replica identity is missing, or has a
// column that a publication lacks. So Laketender publishes each partition separately, and only once that
// cannot happen. A partition that is created later stays out of the publication until it has been checked.

/** The leaves whose log would lack a column of `key` in an update or a delete. */
function needingFullIdentity({ leaves }: SourceTable, key: string[]): Leaf[] {
  return leaves.filter(
    ({ replicaIdentity, identityColumns }) =>
      replicaIdentity !== 'f' && !key.every((name) => identityColumns?.includes(name)),
  );
}

/** Returns the reason why the table cannot be published without harm to its own writes, or null if it can. */
export async function whyNotPublishable(
  query: Query,
  table: SourceTable,
  key: string[],
  slot: string,
): Promise<string | null> {
  const changing = needingFullIdentity(table, key);
  for (const leaf of table.leaves) {
    const { name, isLogged, virtualColumn, replicaIdentity } = leaf;
    if (!isLogged) return `${name} is unlogged or foreign, so its changes are not in the log`;
    const isPublished = table.published.some(({ oid }) => oid === leaf.oid);
    if (!leaf.isOwned && !isPublished) return `the user must own ${name} to publish it`;
    const harm = `Under REPLICA IDENTITY FULL, its virtual column ${virtualColumn} would make every UPDATE and DELETE of it fail once it is published`;
    if (virtualColumn && replicaIdentity === 'f')
      return `${name} cannot be published. ${harm}. Set REPLICA IDENTITY DEFAULT, or make the column STORED`;
    if (!changing.includes(leaf)) continue;
    const need = `the log of ${name} does not say which row has changed, as its primary key is deferrable or its replica identity lacks part of ${key.join(', ')}`;
    if (virtualColumn) return `${need}. ${harm}. Change the key or the identity, or make the column STORED`;
    const other = await narrowPublicationOf(query, table, leaf, slot);
    if (other)
      return `${need}. Under REPLICA IDENTITY FULL every UPDATE and DELETE of it would fail, since the publication ${other} leaves out some of its columns`;
  }
  return null;
}

/**
 * Removes from the ingestion's publication the tables that are no longer part of the source, and the tables
 * whose writes the publication now makes fail. Returns whether it removed any.
 */
export async function unpublishUnsafeLeaves(
  query: Query,
  table: SourceTable,
  slot: string,
): Promise<boolean> {
  const isSound = (leaf: Leaf): boolean =>
    leaf.replicaIdentity === 'f' ? !leaf.virtualColumn : leaf.identityColumns !== null;
  const sound = new Set(table.leaves.filter(isSound).map(({ oid }) => oid));
  const harmed = table.published.filter(({ oid }) => !sound.has(oid));
  await withdraw(query, harmed, slot);
  return harmed.length > 0;
}

/**
 * Publishes the table's leaves, and returns those that it added. Each statement locks one table, so that the
 * session never waits while it holds a lock.
 */
export async function publish(
  query: Query,
  table: SourceTable,
  key: string[],
  slot: string,
): Promise<Leaf[]> {
  const options = [
    "publish = 'insert, update, delete, truncate'",
    'publish_via_partition_root = false',
    ...(table.version >= PUBLISHES_GENERATED ? ['publish_generated_columns = stored'] : []),
  ].join(', ');
  await query(
    table.publication
      ? `ALTER PUBLICATION ${slot} SET (${options})`
      : `CREATE PUBLICATION ${slot} WITH (${options})`,
  );
  for (const { name } of needingFullIdentity(table, key))
    await query(`ALTER TABLE ONLY ${name} REPLICA IDENTITY FULL`);
  const added = table.leaves.filter((leaf) => !table.published.some(({ oid }) => oid === leaf.oid));
  for (const { name } of added) await query(`ALTER PUBLICATION ${slot} ADD TABLE ONLY ${name}`);
  return added;
}

export async function withdraw(query: Query, tables: { name: string }[], slot: string): Promise<void> {
  for (const { name } of tables) await query(`ALTER PUBLICATION ${slot} DROP TABLE ONLY ${name}`);
}

/**
 * Returns the name of another publication of the leaf's updates or deletes that has a column list, or that
 * lacks a generated column. Returns null if there is none.
 */
async function narrowPublicationOf(
  query: Query,
  table: SourceTable,
  leaf: Leaf,
  slot: string,
): Promise<string | null> {
  const needsGenerated = table.version >= PUBLISHES_GENERATED && leaf.storedColumn !== null;
  // `to_json` lets the query read catalog columns that older versions of PostgreSQL lack.
  const [found] = await query(
    `WITH family AS (SELECT $1::regclass::oid AS id UNION SELECT relid FROM pg_partition_ancestors($1::regclass))
     SELECT pubname FROM pg_publication p WHERE pubname <> $2 AND (pubupdate OR pubdelete) AND (
       EXISTS (SELECT FROM pg_publication_rel r JOIN family ON id = prrelid WHERE prpubid = p.oid AND to_json(r) ->> 'prattrs' IS NOT NULL)
       OR $3::boolean AND to_json(p) ->> 'pubgencols' <> 's' AND EXISTS (
         SELECT FROM pg_publication_tables t JOIN family ON id = format('%I.%I', schemaname, tablename)::regclass WHERE t.pubname = p.pubname))`,
    leaf.oid,
    slot,
    String(needsGenerated),
  );
  return found?.pubname ?? null;
}
