import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { byPartition, publishedFile } from '@laketender/engine/base-file/published-file';
import { writeBaseFiles } from '@laketender/engine/base-file/write-base-file';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { columnName, text } from '@laketender/engine/duckdb/sql';
import { Change } from '@laketender/engine/merge/change';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import type { Part } from '@laketender/engine/read/relation';
import { cut } from '@laketender/engine/rewrite/gather-rows';
import { joinPath } from '@laketender/storage/storage';
import { withMetaFields, type Field } from '@laketender/table-format/avro/table-schema';
import { baseFileName } from '@laketender/table-format/file-group/file-name';
import type { WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';
import { createCopyOnWriteTable } from '@laketender/table-format/write/copy-on-write-table';
import type { Destination, Exported } from './destination.ts';

const FILE_BYTES = 120 * 1024 * 1024;

/** Writes a new copy-on-write table, with all its rows in one commit. */
export class HudiExport {
  private readonly time = instantTimeOf(Date.now());
  private readonly stats: WriteStat[] = [];

  constructor(
    private readonly shape: TableShape,
    /** The columns of the parts' rows. */
    private readonly shown: Field[],
    private readonly destination: Destination,
  ) {}

  async add(db: DuckDbSession, part: Part): Promise<Exported> {
    const { schema, table } = this.shape;
    const { partition, task } = part;
    const hasKeys = table.config.hasMetaFields;
    const values = schema.fields.map(({ name }, i) => {
      const position = this.shown.findIndex((field) => field.name === name);
      const isStamp = hasKeys && name === '_hoodie_commit_time';
      return `${isStamp ? text(this.time) : position < 0 ? 'NULL::VARCHAR' : `shown.${columnName(position)}`} AS ${columnName(i)}`;
    });
    const rows = `SELECT ${values.join(', ')}, ${Change.inserted} AS change FROM (${await part.rows(db)}) shown`;
    const total = { files: 0, rows: 0, bytes: 0 };
    for (const share of await cut(db, task, rows, Math.floor(part.bytes / FILE_BYTES))) {
      const fileId = `${randomUUID()}-0`;
      const fileName = baseFileName(fileId, '0-0-0', this.time);
      const path = join(this.destination.stagingFolder, fileName);
      const [written] = await writeBaseFiles(
        db,
        [{ rows: share, name: fileName, path, codec: 'GZIP', marksCalendar: true }],
        { schema, hasKeys },
        task,
      );
      if (!written?.rows) continue;
      await this.destination.storage.moveIn(path, joinPath(partition, fileName), db.signal);
      this.stats.push(
        publishedFile(table, { partition, fileId, fileName }, written, { prevCommit: 'null' }).stat,
      );
      [total.files, total.rows, total.bytes] = [
        total.files + 1,
        total.rows + written.rows,
        total.bytes + written.size,
      ];
    }
    return total;
  }

  finish(name: string): Promise<void> {
    const { schema, table } = this.shape;
    return createCopyOnWriteTable(this.destination.storage, name, table.config, {
      time: this.time,
      schema: withMetaFields(schema, []).text,
      partitionToWriteStats: byPartition(
        this.stats,
        (stat) => stat.partitionPath ?? '',
        (stat) => stat,
      ),
    });
  }
}
