import { open } from 'node:fs/promises';
import { DamagedFileError, parsing } from '@laketender/common/errors';
import { openLocalFile } from '@laketender/storage/local/local-file';
import { reusingAllocator, type ReadableFile, type Storage } from '@laketender/storage/storage';
import { StorageError } from '@laketender/storage/storage-error';
import { META_FIELDS, type Field } from '@laketender/table-format/avro/table-schema';
import type { SliceBlock } from '@laketender/table-format/file-group/committed-blocks';
import { readHFile } from '@laketender/table-format/hfile/read';
import { deleteListOf } from '@laketender/table-format/log/delete-block';
import { checkPages } from '@laketender/table-format/parquet/check-pages';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import type { DuckDbSession } from '../duckdb/session.ts';
import { AvroCursor } from './avro-cursor.ts';
import { decodeDeletes, deleteFields } from './delete-decoder.ts';
import { RecordDecoder } from './record-decoder.ts';
import { StagingFile } from './staging-file.ts';

/** Data blocks that share one schema and layout, and so can be read in one scan. */
export interface BlockGroup {
  fields: Field[];
  /** Whether a column that the blocks lack keeps its earlier value, rather than becoming null. */
  isPartial: boolean;
  isParquet: boolean;
}

export interface GroupedBlock extends SliceBlock {
  group: BlockGroup | null;
  /** The content of a delete block that was built in memory and is in no file. */
  content?: Buffer;
  /** Whether `path` is a local file, which belongs to a write that is still in progress. */
  isLocal?: boolean;
  /** If set, records whose keys are not in this set may be left out. */
  keys?: ReadonlySet<string>;
}

export interface StagedGroup {
  files: string[];
  /**
   * For Parquet blocks, the position of each file's first row. Decoded blocks carry a column of positions.
   */
  firstPositions: number[];
  /** The positions of each block's rows, in the order of the files' rows. */
  blocks: { start: number; end: number }[];
}

export interface StagedLog {
  groups: Map<BlockGroup, StagedGroup>;
  /** The file of deletes, if there are any. */
  deletes: string | null;
  /** How many ordering values each delete has. */
  orderingFields: number;
  /** The number of rows and deletes. */
  events: number;
  eventsOfSlices: number[];
  /** For each block, the position after its last event. */
  blockEnds: number[];
  bytes: number;
}

/** When several slices are merged at once, a position holds its slice's number above this many low bits. */
export const SLICE_SHIFT = 32;
const WINDOW = 2 * 1024 * 1024;

/**
 * Turns each slice's log blocks into Parquet files, and records each row's and delete's position in the log.
 */
export async function stageLog(
  db: DuckDbSession,
  storage: Storage,
  slices: GroupedBlock[][],
  orderingFields: number,
): Promise<StagedLog> {
  const stager = new Stager(db, orderingFields);
  try {
    for (const blocks of slices) {
      for (const block of blocks) {
        const file = await (block.isLocal ? openLocalFile(block.path) : storage.open(block.path));
        await stager.add(file, block).finally(() => file.close());
      }
      stager.endSlice();
    }
    return await stager.finish();
  } finally {
    await stager.close();
  }
}

/** Presents a log block's content, such as an embedded Parquet file, as a file of its own. */
export function embeddedFile(file: ReadableFile, block: SliceBlock): ReadableFile {
  return {
    name: file.name,
    size: block.contentLength,
    close: () => Promise.resolve(),
    read: (offset, length, allocate) =>
      offset >= 0 && offset + length <= block.contentLength
        ? file.read(block.contentOffset + offset, length, allocate)
        : Promise.reject(
            new DamagedFileError(file.name, `the block at offset ${block.offset} names bytes beyond its end`),
          ),
  };
}

interface Shredder {
  output: StagingFile;
  decoder: RecordDecoder;
  isWanted?: ((record: AvroCursor) => boolean) | undefined;
}

class Stager {
  private readonly db: DuckDbSession;
  private readonly groups = new Map<BlockGroup, StagedGroup>();
  private readonly shredders = new Map<BlockGroup, Shredder>();
  private readonly deletes: StagingFile;
  private readonly allocate = reusingAllocator();
  private readonly eventsOfSlices: number[] = [];
  private readonly blockEnds: number[] = [];
  private hasDeletes = false;
  private position = 0;
  private bytes = 0;

  constructor(
    db: DuckDbSession,
    private readonly orderingFields: number,
  ) {
    this.db = db;
    this.deletes = new StagingFile(db.newFile(), deleteFields(orderingFields));
  }

  async add(file: ReadableFile, block: GroupedBlock): Promise<void> {
    const content = embeddedFile(file, block);
    const parse = <T>(step: () => T): T =>
      parsing(file.name, `the log block at offset ${block.offset}`, step);
    const start = this.position;
    this.bytes += content.size;
    if (block.group === null)
      await this.addDeletes(block.content ?? (await content.read(0, content.size)), file.name, parse);
    else if (block.type === 'parquet') await this.addParquet(content, block.group);
    else if (block.type === 'hfile') await this.addHFile(content, block.group, parse);
    else await this.addAvro(content, { ...this.shredderOf(block.group), isWanted: keyTestOf(block) }, parse);
    this.blockEnds.push(this.position);
    if (block.group) this.groups.get(block.group)!.blocks.push({ start, end: this.position });
  }

  endSlice(): void {
    const { eventsOfSlices } = this;
    eventsOfSlices.push(this.position - eventsOfSlices.length * 2 ** SLICE_SHIFT);
    this.position = eventsOfSlices.length * 2 ** SLICE_SHIFT;
  }

  async finish(): Promise<StagedLog> {
    for (const { output } of this.shredders.values()) await output.finish();
    if (this.hasDeletes) await this.deletes.finish();
    const { groups, eventsOfSlices, blockEnds, bytes } = this;
    const events = eventsOfSlices.reduce((sum, count) => sum + count, 0);
    return {
      groups,
      deletes: this.hasDeletes ? this.deletes.path : null,
      orderingFields: this.orderingFields,
      events,
      eventsOfSlices,
      blockEnds,
      bytes,
    };
  }

  async close(): Promise<void> {
    for (const { output } of this.shredders.values()) await output.close();
    await this.deletes.close();
  }

  private async addDeletes(content: Buffer, file: string, parse: Parse): Promise<void> {
    const list = deleteListOf(content, file);
    parse(() => decodeDeletes(list, this.deletes.columns, () => this.deletes.endRow(this.position++)));
    this.hasDeletes = true;
    await this.deletes.flushIfFull();
  }

  /** The content is a version, a count, and each record after its length. It is read a window at a time. */
  private async addAvro(content: ReadableFile, shredder: Shredder, parse: Parse): Promise<void> {
    let left = (await content.read(0, 8)).readUInt32BE(4);
    let offset = 8;
    while (left > 0) {
      this.db.signal?.throwIfAborted();
      const first = (await content.read(offset, 4)).readUInt32BE();
      const window = await content.read(
        offset,
        Math.max(4 + first, Math.min(WINDOW, content.size - offset)),
        this.allocate,
      );
      const cursor = new AvroCursor(window);
      left -= parse(() => this.decodeWholeRecords(cursor, left, shredder));
      offset += cursor.at;
      await shredder.output.flushIfFull();
    }
    parse(() => {
      if (offset !== content.size) throw new Error('bytes follow its last record');
    });
  }

  private decodeWholeRecords(
    cursor: AvroCursor,
    limit: number,
    { decoder, output, isWanted }: Shredder,
  ): number {
    const { length } = cursor.bytes;
    let count = 0;
    for (; count < limit && cursor.at + 4 <= length; count++) {
      cursor.end = cursor.at + 4 + cursor.view.getUint32(cursor.at);
      if (cursor.end > length) break;
      cursor.at += 4;
      if (isWanted?.(cursor) === false) {
        cursor.at = cursor.end;
        continue;
      }
      decoder.decode(cursor);
      output.endRow(this.position++);
    }
    return count;
  }

  private async addHFile(content: ReadableFile, group: BlockGroup, parse: Parse): Promise<void> {
    const { decoder, output } = this.shredderOf(group);
    const keys = output.columns[META_FIELDS.indexOf('_hoodie_record_key')]!;
    for (const { key, value } of readHFile(await content.read(0, content.size), content.name).entries) {
      const before = keys.valueBytes;
      parse(() => decoder.decode(new AvroCursor(value)));
      // An HFile holds the key in its cell, and blanks it in the record.
      if (keys.valueBytes === before + 4) keys.replaceEmpty(key);
      output.endRow(this.position++);
      if (this.position % 1024 === 0) await output.flushIfFull();
    }
  }

  private async addParquet(content: ReadableFile, group: BlockGroup): Promise<void> {
    await checkPages(content);
    const path = this.db.newFile();
    await copyTo(content, path);
    const staged = this.groups.get(group) ?? { files: [], firstPositions: [], blocks: [] };
    staged.files.push(path);
    staged.firstPositions.push(this.position);
    this.groups.set(group, staged);
    this.position += (await readParquetFooter(content)).rowCount;
  }

  private shredderOf(group: BlockGroup): Shredder {
    let shredder = this.shredders.get(group);
    if (!shredder) {
      const output = new StagingFile(this.db.newFile(), group.fields);
      shredder = { output, decoder: new RecordDecoder(group.fields, output.columns) };
      this.shredders.set(group, shredder);
      this.groups.set(group, { files: [output.path], firstPositions: [], blocks: [] });
    }
    return shredder;
  }
}

/**
 * Returns a test of whether a record has one of the block's `keys`. The test peeks at the record key, which
 * is the third of the strings that a record begins with.
 */
function keyTestOf({ keys, group }: GroupedBlock): Shredder['isWanted'] {
  const leading = group?.fields.slice(0, 3) ?? [];
  const isUsual = leading.every(({ type, valueBranch }) => type.kind === 'string' && valueBranch === 1);
  if (!keys || !isUsual || leading[2]?.name !== '_hoodie_record_key') return undefined;
  return (record) => {
    const { at } = record;
    let start = -1;
    for (let field = 0; field < leading.length; field++)
      start = record.int() === 1 ? record.take(record.int()) : -1;
    const isWanted = start < 0 || keys.has(record.bytes.toString('utf8', start, record.at));
    record.at = at;
    return isWanted;
  };
}

type Parse = <T>(step: () => T) => T;

async function copyTo(content: ReadableFile, path: string): Promise<void> {
  const failed = (error: unknown): Promise<never> => Promise.reject(new StorageError('write', path, error));
  const handle = await open(path, 'wx').catch(failed);
  try {
    for (let offset = 0; offset < content.size; offset += WINDOW) {
      await handle
        .appendFile(await content.read(offset, Math.min(WINDOW, content.size - offset)))
        .catch(failed);
    }
  } finally {
    await handle.close();
  }
}
