import type { SourceColumn, TableDescription } from '../database/database.ts';
import { digestOf } from '../database/position.ts';
import { PRIMARY_KEY } from './catalog.ts';
import type { Query } from './connection.ts';
import { isSpeltOut, typeOfPostgres } from './types.ts';

/** A table that holds rows: the source table itself, or one of its partitions. */
export interface Leaf {
  oid: string;
  /** The table's name, quoted for SQL. */
  name: string;
  fileNode: string;
  /** The transactions that attached it and each partition above it. */
  attached: string;
  isLogged: boolean;
  isOwned: boolean;
  replicaIdentity: 'd' | 'n' | 'f' | 'i';
  /** The columns of the index that serves as its replica identity, if one does. */
  identityColumns: string[] | null;
  /** Columns whose value in older rows is a default that the catalog keeps. */
  defaulted: string[];
  storedColumn: string | null;
  virtualColumn: string | null;
}

interface PublishedTable {
  oid: string;
  name: string;
  /** The oid of the table's row in `pg_publication_rel`, which changes each time that the table is added. */
  entry: string;
}

/** What the catalog says about the source table, as of one moment. */
export interface SourceTable {
  version: number;
  /** Null if there is no such table. */
  oid: string | null;
  isPartitioned: boolean;
  /** The name of a table that inherits from this one without being a partition, if there is one. */
  inheritingTable: string | null;
  key: string[];
  hasDeferrableKey: boolean;
  columns: CatalogColumn[];
  leaves: Leaf[];
  /** The catalog row of the ingestion's publication, if there is one. */
  publication: Record<string, unknown> | null;
  published: PublishedTable[];
}

interface CatalogColumn {
  name: string;
  number: number;
  type: string;
  modifier: number;
  hasDefault: boolean;
  generated: '' | 's' | 'v';
  /**
   * A hash of the enum labels and composite attributes within the column's type. Changing those changes rows.
   */
  parts: string | null;
}

/**
 * From this version on, a publication can have stored generated columns, and must if a replica identity has
 * them.
 */
export const PUBLISHES_GENERATED = 180_000;

const PARTS = `WITH RECURSIVE within AS (
    SELECT a.atttypid AS id
    UNION SELECT part FROM within JOIN pg_type t ON t.oid = id, LATERAL (
      SELECT typelem UNION ALL SELECT typbasetype UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid
      UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid) AS parts (part) WHERE part <> 0)
  SELECT md5(string_agg(part, ',' ORDER BY id, place)) FROM within JOIN pg_type t ON t.oid = id, LATERAL (
    SELECT enumlabel::text, e.oid::bigint FROM pg_enum e WHERE enumtypid = t.oid
    UNION ALL SELECT atttypid::text, attnum FROM pg_attribute WHERE attrelid = typrelid) AS parts (part, place)`;

const COLUMNS = `SELECT attname AS name, attnum AS number, atttypid::text AS type, atttypmod AS modifier, attgenerated AS generated,
    atthasdef OR attnotnull AS "hasDefault", (${PARTS}) AS parts
  FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum`;

const generatedColumn = (kind: string): string =>
  `(SELECT min(attname::text) FROM pg_attribute WHERE attrelid = l.oid AND NOT attisdropped AND attgenerated = '${kind}')`;

/** Walks `pg_inherits`, because `pg_partition_tree` would lock each partition. */
const LEAVES = `WITH RECURSIVE tree AS (
    SELECT c.oid AS id, c.relkind AS kind, '' AS attached
    UNION ALL SELECT inhrelid, relkind, attached || ' ' || i.xmin::text
    FROM tree JOIN pg_inherits i ON inhparent = id JOIN pg_class child ON child.oid = inhrelid WHERE kind = 'p')
  SELECT l.oid::text, l.oid::regclass::text AS name, relfilenode::text AS "fileNode", attached, relreplident AS "replicaIdentity",
    relkind = 'r' AND relpersistence = 'p' AS "isLogged", pg_has_role(relowner, 'USAGE') AS "isOwned",
    (SELECT json_agg(attname) FROM pg_index, unnest(indkey) WITH ORDINALITY AS k(number, place), pg_attribute
      WHERE indrelid = l.oid AND indimmediate AND indisvalid AND place <= indnkeyatts AND attrelid = l.oid AND attnum = number
        AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) AS "identityColumns",
    ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = l.oid AND atthasmissing) AS defaulted,
    ${generatedColumn('s')} AS "storedColumn", ${generatedColumn('v')} AS "virtualColumn"
  FROM tree JOIN pg_class l ON l.oid = id WHERE kind <> 'p' ORDER BY l.oid`;

const PUBLISHED = `SELECT prrelid::text AS oid, prrelid::regclass::text AS name, r.oid::text AS entry
  FROM pg_publication_rel r WHERE prpubid = p.oid ORDER BY prrelid`;

const listOf = (query: string): string => `(SELECT coalesce(json_agg(listed), '[]') FROM (${query}) listed)`;

/** Reads the table's description from the catalog, without taking a lock on the table. */
export async function readSourceTable(
  query: Query,
  table: string,
  publication: string,
): Promise<SourceTable> {
  const [row] = await query(
    `SELECT to_json(found) AS json FROM (
       SELECT current_setting('server_version_num')::int AS version, c.oid::text, c.relkind = 'p' AS "isPartitioned", ${PRIMARY_KEY} AS key,
         (SELECT min(inhrelid::regclass::text) FROM pg_inherits WHERE inhparent = c.oid AND c.relkind = 'r') AS "inheritingTable",
         EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate) AS "hasDeferrableKey",
         ${listOf(COLUMNS)} AS columns, ${listOf(LEAVES)} AS leaves, to_json(p) AS publication, ${listOf(PUBLISHED)} AS published
       FROM (SELECT) one LEFT JOIN pg_class c ON c.oid = to_regclass($1) AND c.relkind IN ('r', 'p')
         LEFT JOIN pg_publication p ON pubname = $2) found`,
    table,
    publication,
  );
  return JSON.parse(row!.json!) as SourceTable;
}

export function descriptionOf(table: SourceTable): TableDescription {
  const { oid, leaves, key, publication, published, hasDeferrableKey } = table;
  const identities = leaves.map(({ replicaIdentity, identityColumns }) => [replicaIdentity, identityColumns]);
  return {
    identity: {
      table: oid!,
      partitions: digestOf(leaves.map((leaf) => [leaf.oid, leaf.attached])),
      storage: digestOf(leaves.map(({ fileNode }) => fileNode)),
      publication: digestOf([publication, published.map(({ entry }) => entry), identities, hasDeferrableKey]),
    },
    key,
    columns: loggedColumnsOf(table),
  };
}

function loggedColumnsOf({ columns, leaves, version }: SourceTable): SourceColumn[] {
  return columns
    .filter(({ generated }) => generated === '' || (generated === 's' && version >= PUBLISHES_GENERATED))
    .map(({ name, number, type, modifier, hasDefault, parts }) => ({
      name,
      number,
      isSpeltOut: isSpeltOut(Number(type), modifier),
      type: typeOfPostgres(Number(type), modifier),
      identity: `${number} ${type} ${modifier} ${parts ?? ''}`,
      hasDefault: hasDefault || leaves.some(({ defaulted }) => defaulted.includes(name)),
    }));
}
