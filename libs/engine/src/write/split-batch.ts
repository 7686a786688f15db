import { randomUUID } from 'node:crypto';
import { META_FIELDS, withMetaFields, type TableSchema } from '@laketender/table-format/avro/table-schema';
import { encodeDeletes } from '@laketender/table-format/log/delete-block';
import { encodeLogBlock } from '@laketender/table-format/log/log-block';
import { ByteWriter } from '@laketender/table-format/record/byte-writer';
import type { WriteAttempt } from '@laketender/table-format/write/write-attempt';
import type { TableShape } from '../merge/table-shape.ts';
import type { Batch } from './batch.ts';
import type { Change, WritePlan } from './plan-write.ts';
import { ROUTING_TASK } from './routing.ts';
import { appendTo } from './spool.ts';

const BLOCK_BYTES = 16 * 1024 * 1024;
const MAX_BUFFERED_BYTES = 48 * 1024 * 1024;
const DELETES_IN_A_BLOCK = 100_000;
const AVRO_BLOCK_VERSION = 3;

/** Stages a log file for each file group that changes, with the group's deletes and then its rows. */
export async function splitBatch(
  batch: Batch,
  plan: WritePlan,
  attempt: WriteAttempt,
): Promise<Map<number, string>> {
  const logs = new Map(plan.changes.map((change) => [change.grp, new GroupLog(change, attempt)]));
  await addDeletes(plan, logs);

  const { positions, groups } = await readRoutes(plan);
  const schemas = batch.schemas.map(({ schema }) => withMetaFields(schema, META_FIELDS));
  let [route, version] = [0, 0];
  const pauses = batch.spool.replay((position, bytes, start, row, end) => {
    while ((batch.schemas[version + 1]?.from ?? Infinity) <= position) version++;
    for (; positions[route] === position; route++)
      logs.get(groups[route]!)!.add(schemas[version]!, bytes, start, row, end);
  });
  while (!(await pauses.next()).done) {
    plan.db.signal?.throwIfAborted();
    const isFull = [...logs.values()].reduce((sum, log) => sum + log.buffered, 0) > MAX_BUFFERED_BYTES;
    for (const log of logs.values()) if (isFull || log.buffered > BLOCK_BYTES) await log.flush();
  }
  for (const log of logs.values()) await log.flush();
  return new Map([...logs].map(([grp, { path }]) => [grp, path]));
}

async function addDeletes({ db, shape }: WritePlan, logs: Map<number, GroupLog>): Promise<void> {
  const keys: string[] = [];
  let current = -1;
  const flush = async (): Promise<void> => {
    if (keys.length > 0) await logs.get(current)!.addDeletes(keys.splice(0), shape);
  };
  for await (const rows of db.stream(ROUTING_TASK, 'SELECT grp, key FROM deletes ORDER BY grp')) {
    for (const [grp, key] of rows as [number, string][]) {
      if (grp !== current || keys.length === DELETES_IN_A_BLOCK) await flush();
      current = grp;
      keys.push(key);
    }
  }
  await flush();
}

async function readRoutes({
  db,
  changes,
}: WritePlan): Promise<{ positions: Int32Array; groups: Int32Array }> {
  const count = changes.reduce((sum, { records }) => sum + records, 0);
  const positions = new Int32Array(count);
  const groups = new Int32Array(count);
  let route = 0;
  for await (const rows of db.stream(ROUTING_TASK, 'SELECT pos, grp FROM routes ORDER BY pos')) {
    for (const row of rows as [number, number][]) [positions[route], groups[route++]] = row;
  }
  return { positions, groups };
}

class GroupLog {
  readonly path: string;
  buffered = 0;
  private readonly time: string;
  /** A block has one schema. */
  private blocks: { schema: TableSchema; count: number; content: ByteWriter }[] = [];
  private readonly commitTime: Buffer;
  private readonly fileName: Buffer;
  private sequence = 0;

  constructor(
    private readonly change: Change,
    attempt: WriteAttempt,
  ) {
    this.path = attempt.stagingPath(`${randomUUID()}.staged`);
    this.time = attempt.time;
    this.commitTime = metaField(attempt.time);
    this.fileName = metaField(change.fileId);
  }

  addDeletes(keys: string[], { table, schema: { text: schema } }: TableShape): Promise<void> {
    const content = encodeDeletes(keys, this.change.partition, table.config.features.logs.deleteEncoding);
    return appendTo(this.path, encodeLogBlock('delete', { instant: this.time, schema }, content));
  }

  add(schema: TableSchema, bytes: Buffer, start: number, row: number, end: number): void {
    if (this.blocks.at(-1)?.schema !== schema) {
      const content = new ByteWriter();
      content.int32(AVRO_BLOCK_VERSION);
      content.int32(0);
      this.blocks.push({ schema, count: 0, content });
    }
    const block = this.blocks.at(-1)!;
    const { content: out } = block;
    const lead = out.length;
    out.int32(0);
    out.raw(this.commitTime);
    out.long(1);
    out.string(`${this.time}_${this.change.grp}_${this.sequence++}`);
    out.raw(bytes, start, row);
    out.raw(this.fileName);
    out.raw(bytes, row, end);
    out.bytes.writeInt32BE(out.length - lead - 4, lead);
    block.count++;
    this.buffered += out.length - lead;
  }

  async flush(): Promise<void> {
    for (const { schema, count, content } of this.blocks) {
      content.bytes.writeInt32BE(count, 4);
      await appendTo(
        this.path,
        encodeLogBlock('avro', { instant: this.time, schema: schema.text }, content.written),
      );
    }
    [this.blocks, this.buffered] = [[], 0];
  }
}

function metaField(value: string): Buffer {
  const out = new ByteWriter();
  out.long(1);
  out.string(value);
  return Buffer.from(out.written);
}
