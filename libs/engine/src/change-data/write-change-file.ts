import { appendFile } from 'node:fs/promises';
import { openLocalFile } from '@laketender/storage/local/local-file';
import { StorageError } from '@laketender/storage/storage-error';
import { isMetaField, type TableSchema } from '@laketender/table-format/avro/table-schema';
import { encodeLogBlock, scanLogFile } from '@laketender/table-format/log/log-block';
import { ByteWriter } from '@laketender/table-format/record/byte-writer';
import { checksumOf, rowHash, type RowSummary } from '../base-file/checksum.ts';
import { VerificationError } from '../base-file/write-base-file.ts';
import { stageLog } from '../decode/stage-log.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName, parquetScan, structOf, text } from '../duckdb/sql.ts';
import { Change } from '../merge/change.ts';
import { conformColumns } from '../merge/conform.ts';
import { describeSlice, unchangedRows } from '../merge/merge-slice.ts';
import type { PreparedSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { storedColumn } from '../read/relation.ts';
import { writeAvro } from './avro-values.ts';
import { changeSchemaOf } from './change-schema.ts';

export interface ChangeFileRequest {
  shape: TableShape;
  prepared: PreparedSlice;
  /** The query of the slice's merge. */
  merged: string;
  /** How many changes of each kind the new base file holds. */
  counts: ChangeCounts;
  instant: string;
  /** The local path to write to. */
  path: string;
}

/** Keyed by Hudi's operation codes for an insert, an update and a delete. */
type ChangeCounts = Record<'i' | 'u' | 'd', number>;

/** Hudi's reader holds a whole block in memory. */
const BLOCK_BYTES = 16 * 1024 * 1024;
const AVRO_BLOCK_VERSION = 3;

/**
 * Writes what a compaction changes in a slice's base file, as Hudi's own compactor does: a log file of change
 * data blocks, with one empty block if nothing changes. Reads the file back to verify it, and returns its
 * size.
 */
export async function writeChangeFile(db: DuckDbSession, request: ChangeFileRequest): Promise<number> {
  const schema = changeSchemaOf(request.shape);
  const task = `write the change data of ${describeSlice(request.shape, request.prepared.slice)}`;
  const changes = await changesOf(db, request);
  const written = await encode(db, task, changes, schema, request);
  const stored = await readBack(db, task, schema, request);
  const [found, wanted] = [
    { ...written.counts, ...stored },
    { ...request.counts, rows: written.rows, checksum: written.checksum },
  ].map(
    ({ i, u, d, rows, checksum }) =>
      `${i} inserts, ${u} updates, ${d} deletes, and ${rows} records with the checksum ${checksum}`,
  );
  if (found !== wanted)
    throw new VerificationError(`Cannot ${task}: the file has ${found}, but should have ${wanted}.`);
  return written.size;
}

/**
 * A query with every column that some logging mode stores. Rows that share a key are paired in no set order.
 */
async function changesOf(
  db: DuckDbSession,
  { shape, prepared, merged, instant }: ChangeFileRequest,
): Promise<string> {
  const key = shape.keyOf({ column: (name) => storedColumn(shape, name), has: () => undefined });
  const image = structOf(
    shape.schema.fields.flatMap(({ name }, i): [string, string][] =>
      isMetaField(name) ? [] : [[name, columnName(i)]],
    ),
  );
  const version = `coalesce(${storedColumn(shape, '_hoodie_commit_seqno')}, '')`;
  const rowsOf = (rows: string): string =>
    `SELECT ${key} AS key, ${version} AS version, ${image} AS image, change FROM (${rows})`;
  const numbered = (rows: string): string =>
    `(SELECT key, image, row_number() OVER (PARTITION BY key) AS n ${rows})`;

  const base = await unchangedRows(db, shape, prepared.base ? [prepared.base] : []);
  const kept = `SELECT key, version FROM (${rowsOf(merged)}) WHERE change = ${Change.none}`;
  const gone = numbered(`FROM (${rowsOf(base)}) ANTI JOIN (${kept}) USING (key, version)`);
  const come = numbered(`FROM (${rowsOf(merged)}) WHERE change <> ${Change.none}`);
  return `SELECT CASE WHEN gone.n IS NULL THEN 'i' WHEN come.n IS NULL THEN 'd' ELSE 'u' END AS op,
      ${text(instant)} AS ts_ms, key AS record_key, gone.image AS before, come.image AS after
    FROM ${gone} gone FULL JOIN ${come} come USING (key, n)`;
}

async function encode(
  db: DuckDbSession,
  task: string,
  changes: string,
  schema: TableSchema,
  { instant, path }: ChangeFileRequest,
): Promise<RowSummary & { counts: ChangeCounts; size: number }> {
  const { fields } = schema;
  const columns = fields.map(({ name }) => name);
  const counts = { i: 0, u: 0, d: 0 };
  const out = new ByteWriter();
  let inBlock = 0;
  let size = 0;
  let sum = 0n;

  async function endBlock(): Promise<void> {
    const lead = new ByteWriter();
    lead.int32(AVRO_BLOCK_VERSION);
    lead.int32(inBlock);
    const block = encodeLogBlock(
      'cdc',
      { instant, schema: schema.text },
      Buffer.concat([lead.written, out.written]),
    );
    await appendFile(path, block).catch((error: unknown) =>
      Promise.reject(new StorageError('write', path, error)),
    );
    size += block.length;
    inBlock = out.length = 0;
  }

  for await (const rows of db.stream(
    task,
    `SELECT ${columns.join(', ')}, ${rowHash(fields, columns)} FROM (${changes})`,
  )) {
    for (const row of rows) {
      if (out.length >= BLOCK_BYTES) await endBlock();
      const start = out.length;
      out.int32(0);
      fields.forEach((field, i) => writeAvro(out, field, row[i] ?? null));
      out.bytes.writeInt32BE(out.length - start - 4, start);
      counts[row[0] as keyof ChangeCounts]++;
      sum += row[fields.length] as bigint;
      inBlock++;
    }
  }
  await endBlock();
  return { counts, size, rows: counts.i + counts.u + counts.d, checksum: checksumOf(sum) };
}

/** Decodes the file the same way that the change feed decodes the change data files of Hudi's writers. */
async function readBack(
  db: DuckDbSession,
  task: string,
  { fields }: TableSchema,
  { shape, instant, path }: ChangeFileRequest,
): Promise<RowSummary> {
  const file = await openLocalFile(path);
  const scan = await scanLogFile(file).finally(() => file.close());
  const group = { fields, isPartial: false, isParquet: false };
  const blocks = scan.blocks.map((block) => ({
    ...block,
    type: 'avro' as const,
    path,
    instant,
    group,
    isLocal: true,
  }));
  const { groups } = await stageLog(db, shape.table.storage, [blocks], 0);
  const files = [...groups.values()].flatMap((each) => each.files);
  const values = conformColumns({ file: path, fields, isParquet: false, widenedBy: 'hudi' }, fields).map(
    String,
  );
  const [totals] = await db.run(
    task,
    `SELECT count(*), coalesce(sum(${rowHash(fields, values)}), 0) FROM ${parquetScan(files, fields.length + 1)}`,
  );
  return { rows: Number(totals?.[0]), checksum: checksumOf(totals?.[1] as bigint) };
}
