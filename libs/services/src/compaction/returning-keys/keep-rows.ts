import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { mapConcurrent } from '@laketender/common/concurrency';
import { appendRows, rangesOfBoth } from '@laketender/engine/base-file/append-rows';
import { sumOfRows } from '@laketender/engine/base-file/checksum';
import { bloomFilterOf } from '@laketender/engine/base-file/published-file';
import { writeBaseFiles, type WrittenFile } from '@laketender/engine/base-file/write-base-file';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { Change } from '@laketender/engine/merge/change';
import { mergeSlice } from '@laketender/engine/merge/merge-slice';
import { prepareLog } from '@laketender/engine/merge/prepare-slice';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import type { CompactedSlice } from '@laketender/engine/rewrite/compacted-slice';
import { joinPath, withFile } from '@laketender/storage/storage';
import type { SliceBlock } from '@laketender/table-format/file-group/committed-blocks';
import {
  logFileName,
  parseBaseFileName,
  SERVICE_LOG_VERSION,
} from '@laketender/table-format/file-group/file-name';
import { deletesOfKeys, encodeDeletes } from '@laketender/table-format/log/delete-block';
import { encodeLogBlock } from '@laketender/table-format/log/log-block';
import type { NewBaseFile } from '@laketender/table-format/metadata-table/new-base-file';
import type { WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import { columnsOf, DROPPED_ROWS, keyOfRow, RETURNING_ROWS } from './dropped-rows.ts';
import type { GroupWithReturns } from './guard.ts';

// A returning key (see guard.ts) is left uncompacted. Its old row is appended to the new base file, where the
// index finds it, and its deletes go into a log that is read before the writers' logs. So the key reads as it
// did before the compaction, at every instant, and whether or not the write that brings it back commits. The
// next compaction folds it.

/** The table of the rows to add: `grp`, `key`, the table's columns, and how each row is hidden. */
const KEPT_ROWS = 'kept_rows';
const TASK = 'keep the deleted keys that were written again';
const FILE_CONCURRENCY = 4;

export interface AmendedSlice extends CompactedSlice {
  /** How many rows the new base file keeps for returning keys. */
  keptRows: number;
}

/** A log of deletes that the compaction itself writes. */
interface DeleteLog {
  bytes: Buffer;
  file: NewBaseFile;
  stat: WriteStat;
}

interface KeptKeys {
  all: string[];
  /** Keys whose kept rows are hidden by a copy of their original deletes. */
  deleted: Set<string>;
  /** Keys that a row with a delete marker removed. A delete without an ordering value hides them. */
  marked: string[];
}

/** Adds the rows of returning keys to a compaction's published files, and updates their write statistics. */
export class RowKeeper {
  private readonly logs = new Map<AmendedSlice, DeleteLog>();

  /** `slices` are the guarded file groups: those from which the compaction drops keys. */
  constructor(
    private readonly shape: TableShape,
    private readonly attempt: Attempt,
    private readonly slices: AmendedSlice[],
  ) {}

  get deleteLogs(): Pick<DeleteLog, 'file' | 'stat'>[] {
    return [...this.logs.values()];
  }

  async keep(db: DuckDbSession, groups: GroupWithReturns[]): Promise<void> {
    const { shape } = this;
    const keys = await this.chooseRows(db, groups);
    const outputs = groups.map(({ position }) => ({
      rows: `SELECT ${columnsOf(shape)}, ${Change.none} AS change FROM ${KEPT_ROWS} WHERE grp = ${position}`,
      name: this.slices[position]!.file.fileName,
      path: db.newFile(),
      codec: this.slices[position]!.codec,
    }));
    const form = { schema: shape.fileSchema, hasKeys: shape.table.config.hasMetaFields };
    const written = await writeBaseFiles(db, outputs, form, TASK);
    await mapConcurrent(FILE_CONCURRENCY, groups, async ({ position, deleteBlocks }, i) => {
      const slice = this.slices[position]!;
      const kept = keys.get(position)!;
      await this.extendBaseFile(db, slice, { ...written[i]!, path: outputs[i]!.path }, kept);
      await this.extendDeleteLog(slice, deleteBlocks, kept);
    });
    await db.run(
      TASK,
      `DELETE FROM ${DROPPED_ROWS} dropped USING ${KEPT_ROWS} kept WHERE dropped.grp = kept.grp AND dropped.key = kept.key`,
    );
    await db.clear();
  }

  private async chooseRows(db: DuckDbSession, groups: GroupWithReturns[]): Promise<Map<number, KeptKeys>> {
    await db.run(
      TASK,
      `CREATE OR REPLACE TEMP TABLE ${KEPT_ROWS} AS SELECT *, true AS is_hidden FROM (${RETURNING_ROWS})`,
    );
    for (const group of groups) await this.preferEarlyRows(db, group);
    const keys = new Map(
      groups.map(({ position }): [number, KeptKeys] => [
        position,
        { all: [], deleted: new Set(), marked: [] },
      ]),
    );
    const query = `SELECT DISTINCT grp, key, is_hidden, outlives_deletes FROM ${KEPT_ROWS}`;
    for (const [grp, value, isHidden, outlivesDeletes] of await db.run(TASK, query)) {
      const kept = keys.get(Number(grp))!;
      const key = value as string;
      kept.all.push(key);
      if (isHidden && outlivesDeletes) kept.marked.push(key);
      else if (isHidden) kept.deleted.add(key);
    }
    return keys;
  }

  /**
   * For a key with a row in `earlyBlocks`, keeps that row instead, and does not hide it. The compaction's
   * delete log is read after those blocks, so a delete there would remove the row.
   */
  private async preferEarlyRows(
    db: DuckDbSession,
    { position, earlyBlocks }: GroupWithReturns,
  ): Promise<void> {
    const { shape } = this;
    const log = await prepareLog(shape, earlyBlocks);
    if (!log) return;
    const { rows } = await mergeSlice(db, shape, {
      slice: this.slices[position]!.folded,
      base: null,
      log,
    });
    await db.run(
      TASK,
      `CREATE OR REPLACE TEMP TABLE early_rows AS
         FROM (SELECT ${position} AS grp, ${keyOfRow(shape)} AS key, ${columnsOf(shape)} FROM (${rows}))
         SEMI JOIN ${KEPT_ROWS} USING (grp, key);
       DELETE FROM ${KEPT_ROWS} WHERE grp = ${position} AND key IN (SELECT key FROM early_rows);
       INSERT INTO ${KEPT_ROWS} SELECT *, false, false FROM early_rows`,
    );
  }

  private async extendBaseFile(
    db: DuckDbSession,
    slice: AmendedSlice,
    added: WrittenFile & { path: string },
    { all }: KeptKeys,
  ): Promise<void> {
    const { table, fileSchema: schema } = this.shape;
    const { file, stat, receipt, codec } = slice;
    const path = this.attempt.stagingPath(`${randomUUID()}.staged`);
    const published = await db.fetch(table.storage, joinPath(file.partition, file.fileName));
    const { size, footer } = await appendRows(
      published,
      { path: added.path, keys: all },
      { path, schema, codec },
    );
    await this.attempt.publish(file.partition, file.fileName, path);

    const summary = sumOfRows([receipt, added]);
    const deletes = Math.max(0, receipt.deletes - added.rows);
    const columns = rangesOfBoth(file.columns, added.columns);
    slice.keptRows += added.rows;
    slice.file = { ...file, size, columns, bloomFilter: bloomFilterOf(table, footer) };
    slice.stat = {
      ...stat,
      numWrites: summary.rows,
      numDeletes: deletes,
      totalWriteBytes: size,
      fileSizeInBytes: size,
    };
    slice.receipt = {
      ...receipt,
      ...summary,
      deletes,
      returningKeys: (receipt.returningKeys ?? 0) + all.length,
      after: { ...receipt.after, bytes: receipt.after.bytes + size - file.size },
    };
  }

  private async extendDeleteLog(
    slice: AmendedSlice,
    deleteBlocks: SliceBlock[],
    { deleted, marked }: KeptKeys,
  ): Promise<void> {
    if (deleted.size + marked.length === 0) return;
    const { attempt, shape } = this;
    const { partition, fileId, fileName: baseFile } = slice.file;
    const contents: Buffer[] = [];
    for (const { path, contentOffset, contentLength } of deleted.size > 0 ? deleteBlocks : []) {
      const content = await withFile(shape.table.storage, path, async (log) =>
        deletesOfKeys(await log.read(contentOffset, contentLength), deleted, log.name),
      );
      if (content) contents.push(content);
    }
    if (marked.length > 0)
      contents.push(encodeDeletes(marked, partition, shape.table.config.features.logs.deleteEncoding));
    const header = { instant: attempt.instantTime, schema: shape.schema.text };
    const earlier = this.logs.get(slice);
    const blocks = contents.map((content) => encodeLogBlock('delete', header, content));
    const bytes = Buffer.concat([...(earlier ? [earlier.bytes] : []), ...blocks]);

    const { writeToken } = parseBaseFileName(baseFile)!;
    const fileName = logFileName(fileId, attempt.instantTime, SERVICE_LOG_VERSION, writeToken);
    const path = attempt.stagingPath(`${randomUUID()}.staged`);
    await writeFile(path, bytes);
    await attempt.publish(partition, fileName, path);

    const size = bytes.length;
    const { after } = slice.receipt;
    slice.receipt.after = { files: 2, bytes: after.bytes + size - (earlier?.bytes.length ?? 0) };
    this.logs.set(slice, {
      bytes,
      file: { partition, fileId, fileName, size, bloomFilter: null, columns: [] },
      stat: {
        fileId,
        partitionPath: partition,
        path: joinPath(partition, fileName),
        prevCommit: attempt.instantTime,
        baseFile,
        logFiles: [fileName],
        logVersion: SERVICE_LOG_VERSION,
        logOffset: 0,
        numDeletes: (earlier?.stat.numDeletes ?? 0) + deleted.size + marked.length,
        totalWriteBytes: size,
        fileSizeInBytes: size,
      },
    });
  }
}
