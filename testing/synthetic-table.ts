import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { avroTypeOf } from '@laketender/table-format/avro/avro-type';
import { META_FIELDS } from '@laketender/table-format/avro/table-schema';
import { encodeDeletes } from '@laketender/table-format/log/delete-block';
import { encodeLogBlock } from '@laketender/table-format/log/log-block';
import { scratchFolder } from './tables.ts';

type Row = Record<string, unknown>;

export const ID_AND_TS = [
  { name: 'id', type: 'string' },
  { name: 'ts', type: 'long' },
];

/**
 * A merge-on-read table with one log-only file group, for what Spark cannot be made to write: Avro types that
 * it lacks, and timelines that take a race. Tests of the merge rules themselves use tables that Hudi wrote.
 */
export class SyntheticTable {
  readonly path: string;
  readonly timeline: string;
  readonly version: number;
  readonly partition: string;
  readonly fields: object[];
  private clock = Date.UTC(2024, 0, 1);
  private logVersion = 0;
  private firstInstant: string | undefined;

  constructor({
    version = 9,
    fields = ID_AND_TS,
    properties = {},
    partition = 'p',
    path = scratchFolder(),
  } = {}) {
    [this.version, this.fields, this.partition, this.path] = [version, fields, partition, path];
    this.timeline = join(path, version <= 6 ? '.hoodie' : '.hoodie/timeline');
    mkdirSync(this.timeline, { recursive: true });
    mkdirSync(join(path, partition), { recursive: true });
    writeFileSync(join(path, partition, '.hoodie_partition_metadata'), 'commitTime=0\npartitionDepth=1\n');
    const all = {
      'hoodie.table.name': 'synthetic',
      'hoodie.table.checksum': crc32('.synthetic'),
      'hoodie.table.type': 'MERGE_ON_READ',
      'hoodie.table.version': version,
      'hoodie.timeline.layout.version': version <= 6 ? 1 : 2,
      'hoodie.table.timeline.timezone': 'UTC',
      'hoodie.table.recordkey.fields': 'id',
      'hoodie.table.precombine.field': 'ts',
      ...(version > 6 && { 'hoodie.record.merge.mode': 'EVENT_TIME_ORDERING' }),
      ...properties,
    };
    const lines = Object.entries(all).map(([key, value]) => `${key}=${value}\n`);
    writeFileSync(join(path, '.hoodie/hoodie.properties'), lines.join(''));
  }

  tick() {
    return new Date((this.clock += 1000)).toISOString().replace(/\D/g, '');
  }

  /** Moves the clock to the present, so that later writes follow a service that has run. */
  catchUp() {
    this.clock = Date.now() - 999;
    return this;
  }

  /** Starts a write. Give it rows or deletes, then commit it, or leave it in flight. */
  begin(time = this.tick(), { fileId = 'group-0', baseInstant = (this.firstInstant ??= time) } = {}) {
    const named = this.version <= 6 ? baseInstant : time;
    const log = join(this.partition, `.${fileId}_${named}.log.${++this.logVersion}_0-0-0`);
    for (const state of ['requested', 'inflight'])
      writeFileSync(join(this.timeline, `${time}.deltacommit.${state}`), '');
    const schema = this.schemaWith(META_FIELDS);
    let [size, numDeletes] = [0, 0];
    const append = (type: 'avro' | 'delete', content: Buffer) => {
      const block = encodeLogBlock(type, { instant: time, schema }, content);
      appendFileSync(join(this.path, log), block);
      size += block.length;
      return write;
    };
    const write = {
      time,
      log: join(this.path, log),
      block: append,
      rows: (rows: Row[]) => append('avro', this.avroContent(schema, time, rows)),
      deletes: (keys: Parameters<typeof encodeDeletes>[0]) => {
        numDeletes += keys.length;
        return append('delete', encodeDeletes(keys, this.partition));
      },
      commit: (completion = this.tick(), extra = {}) => {
        const stat = {
          fileId,
          path: log,
          numWrites: 1,
          numDeletes,
          totalWriteBytes: size,
          fileSizeInBytes: size,
        };
        const metadata = {
          partitionToWriteStats: { [this.partition]: [stat] },
          extraMetadata: { schema: this.schemaWith([]), ...extra },
          operationType: 'UPSERT',
        };
        const name = this.version <= 6 ? time : `${time}_${completion}`;
        writeFileSync(join(this.timeline, `${name}.deltacommit`), JSON.stringify(metadata));
        return write;
      },
    };
    return write;
  }

  upsert(rows: Row[]) {
    return this.begin().rows(rows).commit();
  }

  private schemaWith(metaFields: readonly string[]) {
    const meta = metaFields.map((name) => ({ name, type: ['null', 'string'], default: null }));
    return JSON.stringify({ type: 'record', name: 'synthetic', fields: [...meta, ...this.fields] });
  }

  private avroContent(schema: string, time: string, rows: Row[]) {
    const type = avroTypeOf(schema);
    const int32 = (value: number) => Buffer.from(Int32Array.of(value).buffer).reverse();
    const records = rows.flatMap((row, i) => {
      const meta = [time, `${time}_0_${i}`, row.id, this.partition, 'group-0'];
      const bytes = type.toBuffer({
        ...Object.fromEntries(META_FIELDS.map((name, at) => [name, meta[at]])),
        ...row,
      });
      return [int32(bytes.length), bytes];
    });
    return Buffer.concat([int32(3), int32(rows.length), ...records]);
  }
}
