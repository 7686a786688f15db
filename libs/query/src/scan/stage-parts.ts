import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { shareMemory } from '@laketender/engine/duckdb/memory';
import { onDuckDbPool, type DuckDbPoolOptions } from '@laketender/engine/duckdb/pool';
import { DuckDbSession } from '@laketender/engine/duckdb/session';
import { columnName, sqlType, text } from '@laketender/engine/duckdb/sql';
import type { Part, Relation } from '@laketender/engine/read/relation';
import { totalOf, type FileTotals } from '@laketender/engine/run/file-totals';
import type { Wanted } from '../sql/conditions.ts';
import type { KeyLookup } from './key-lookup.ts';
import { matchingPartitions } from './partition-pruning.ts';
import { matchingRuns } from './row-groups.ts';

export interface Staging {
  relation: Relation;
  /** The conditions that may be used to skip files. */
  wanted: Wanted;
  keys: KeyLookup | null;
  /** Wraps a query for the relation's rows in the guard's filter and masks. */
  select(rows: string): string;
  /** The names of the relation's columns that `select` reads. */
  columns: string[];
  stagingFolder: string;
  /**
   * Set if the order of the rows, or the file that each is in, could reveal a hidden column. The rows are
   * then shuffled, and a limit skips no file.
   */
  hidesOrder?: boolean;
}

interface Copy {
  file: string;
  rows: number;
  read: FileTotals;
}

/** How many rows of a slice are tried for each row that is needed, since some are deleted. */
const SPARE_ROWS = 4;
const BY_HASH = 'ORDER BY hash(*COLUMNS(*))';
const FEW_PARTS = 4;
const FEW_BYTES = 4 * 2 ** 20;

/**
 * Copies each part that may have wanted rows into a file. With `limit`, any rows up to that number will do.
 */
export async function stageParts(
  staging: Staging,
  limit: number | undefined,
  options: DuckDbPoolOptions,
): Promise<{ files: string[]; read: FileTotals }> {
  const { fields, shape } = staging.relation;
  let parts = [...staging.relation.parts];
  const copies: (Copy | null)[] = [];
  const db = await DuckDbSession.open({
    ...options,
    memoryBytes: shareMemory(options.memoryBytes, 1).memoryBytes,
  });
  try {
    // This empty file supplies the columns, in case no other file is needed.
    const nulls = fields.map(({ type }, i) => `CAST(NULL AS ${sqlType(type)}) AS ${columnName(i)}`);
    const none = { task: 'apply the filter and the masks', files: 0, bytes: 0 };
    copies.push(await copy(db, staging, none, `SELECT ${nulls.join(', ') || 'true'} LIMIT 0`));
    if (shape && isSelective(staging.wanted)) {
      const partitions = [...new Set(parts.map(({ partition }) => partition))];
      const matching = await matchingPartitions(db, shape, partitions, staging.wanted);
      parts = parts.filter(({ partition }) => matching.has(partition));
    }
    // Opening another DuckDB session takes as long as reading a few small parts.
    if (limit !== undefined && !staging.hidesOrder)
      copies.push(...(await stageUpTo(db, staging, parts.splice(0), limit)));
    else if (parts.length === 1 || (parts.length <= FEW_PARTS && totalOf(parts).bytes <= FEW_BYTES))
      for (const part of parts.splice(0))
        copies.push(await stage(db, staging, part, limit).finally(() => db.clear()));
  } finally {
    await db.close();
  }
  copies.push(...(await onDuckDbPool(parts, options, (each, part) => stage(each, staging, part, limit))));
  const made = copies.filter((each) => each !== null);
  const files = made.map(({ file }) => file);
  return {
    files: staging.hidesOrder ? [await shuffled(files, staging, options)] : files,
    read: totalOf(made.map(({ read }) => read)),
  };
}

/** Replaces these files with one, whose row order depends only on the visible values. */
async function shuffled(
  files: string[],
  { stagingFolder }: Staging,
  options: DuckDbPoolOptions,
): Promise<string> {
  const db = await DuckDbSession.open({
    ...options,
    memoryBytes: shareMemory(options.memoryBytes, 1).memoryBytes,
  });
  try {
    const rows = `FROM read_parquet([${files.map(text).join(', ')}], hive_partitioning = false) ${BY_HASH}`;
    const { file } = await write(db, 'mix the rows', rows, stagingFolder);
    await Promise.all(files.map((each) => rm(each)));
    return file;
  } finally {
    await db.close();
  }
}

async function stageUpTo(db: DuckDbSession, staging: Staging, parts: Part[], limit: number): Promise<Copy[]> {
  const copies: Copy[] = [];
  let left = limit;
  for (const part of parts) {
    if (left === 0) break;
    const some = isSelective(staging.wanted)
      ? null
      : await part.someRows?.(db, left * SPARE_ROWS, staging.columns);
    let made = some ? await copy(db, staging, part, some, left) : null;
    if (made?.rows !== left) {
      if (made) await rm(made.file);
      made = await stage(db, staging, part, left);
    }
    if (made) copies.push(made);
    left -= made?.rows ?? 0;
    await db.clear();
  }
  return copies;
}

/** Returns null if the part has no wanted row. */
async function stage(db: DuckDbSession, staging: Staging, part: Part, limit?: number): Promise<Copy | null> {
  const { relation, wanted, keys, columns } = staging;
  if (!relation.shape || !part.prepare || !isSelective(wanted))
    return copy(db, staging, part, await part.rows(db, { columns }), limit);
  const prepared = await part.prepare();
  const { base, log } = prepared;
  const matching = base ? await matchingRuns(db, relation.shape, base, wanted) : undefined;
  // A log can give a row any value, so beside one the statistics rule out only the rows that it leaves alone.
  if ((!log && matching?.runs.length === 0) || (await keys?.rulesOut(prepared))) return null;
  const bytes = Math.round(part.bytes * (log ? 1 : (matching?.share ?? 1)));
  const rows = await part.rows(db, { columns, prepared, runs: matching?.runs });
  return copy(db, staging, { ...part, bytes }, rows, limit);
}

async function copy(
  db: DuckDbSession,
  staging: Staging,
  { task, files, bytes }: Pick<Part, 'task' | 'files' | 'bytes'>,
  rows: string,
  limit?: number,
): Promise<Copy> {
  const all = staging.select(rows);
  const some = staging.hidesOrder ? `FROM (${all}) ${BY_HASH}` : all;
  const written = await write(
    db,
    task,
    limit === undefined ? all : `${some} LIMIT ${limit}`,
    staging.stagingFolder,
  );
  return { ...written, read: { files, bytes } };
}

async function write(
  db: DuckDbSession,
  task: string,
  query: string,
  stagingFolder: string,
): Promise<Omit<Copy, 'read'>> {
  const file = join(stagingFolder, `${randomUUID()}.parquet`);
  const [[count] = []] = await db.run(
    task,
    `COPY (${query}) TO ${text(file)}
     (FORMAT parquet, COMPRESSION snappy, WRITE_BLOOM_FILTER false, ROW_GROUP_SIZE_BYTES ${Math.floor(db.memoryBytes / 8)})`,
  );
  return { file, rows: Number(count) };
}

function isSelective(wanted: Wanted): boolean {
  return wanted.every((conditions) => conditions.length > 0);
}
