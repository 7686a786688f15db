import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { joinPath, withFile } from '@laketender/storage/storage';
import { BLOOM_FOOTER_KEYS, BloomFilter } from '@laketender/table-format/bloom/bloom-filter';
import type { SliceBlock } from '@laketender/table-format/file-group/committed-blocks';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import { LRUCache } from 'lru-cache';
import { stageLog } from '../decode/stage-log.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { text } from '../duckdb/sql.ts';
import { unchangedRows } from '../merge/merge-slice.ts';
import { narrowBase } from '../merge/narrow-slice.ts';
import { prepareBase, prepareLog } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { Versions } from '../merge/versions.ts';
import { storedColumn } from '../read/relation.ts';

const MAX_BYTES = 2 * 1024 ** 3;
const MAX_FILTER_BYTES = 64 * 1024 ** 2;
const FILTER_BYTES = 650_000;

/**
 * Caches the keys of data files, in scratch files with the one column `key`. A committed file never changes,
 * so a stream reads each file's keys only once.
 */
export class KeyFiles {
  private readonly files = new Map<string, { path: string; bytes: number; round: number }>();
  private readonly ranges = new LRUCache<string, { min?: string; max?: string }>({ max: 100_000 });
  private readonly filters = new LRUCache<string, BloomFilter[]>({
    max: Math.floor(MAX_FILTER_BYTES / FILTER_BYTES),
  });
  private round = 0;
  private count = 0;

  constructor(
    private readonly db: DuckDbSession,
    private readonly folder: string,
  ) {}

  /**
   * Returns the scratch file of the base file's keys. Returns null if the slice has no base file, or if its
   * key range or bloom filter rules out all of `wanted`.
   */
  async ofBase(
    shape: TableShape,
    slice: FileSlice,
    wanted: () => Promise<string[] | null>,
  ): Promise<string | null> {
    if (!slice.baseFile) return null;
    const path = joinPath(slice.partition, slice.baseFile.name);
    if (!this.files.has(path) && (await this.rulesOut(shape, path, await wanted()))) return null;
    return this.kept(path, async () => {
      const base = await prepareBase(shape, slice);
      const key = storedColumn(shape, '_hoodie_record_key');
      const rows = await unchangedRows(this.db, shape, base ? [narrowBase(shape, base, { uses: key })] : []);
      return `SELECT ${key} AS key FROM (${rows})`;
    });
  }

  /** Returns a scratch file for each of a slice's logs, with the keys of its rows or of its deletes. */
  async ofLogs(shape: TableShape, slice: FileSlice, kind: 'rows' | 'deletes' = 'rows'): Promise<string[]> {
    const byFile = new Map<string, SliceBlock[]>();
    for (const block of slice.logFiles.length > 0 ? await shape.committed.blocksOf(slice) : [])
      if ((block.type === 'delete') === (kind === 'deletes'))
        byFile.set(block.path, [...(byFile.get(block.path) ?? []), block]);
    const files: string[] = [];
    for (const [path, blocks] of byFile) {
      // On table version 6, a log can gain blocks.
      const name = `${path} ${blocks.map(({ offset }) => offset).join()}`;
      files.push(
        await this.kept(name, async () => {
          const log = (await prepareLog(shape, blocks))!;
          const staged = await stageLog(this.db, shape.table.storage, [log.blocks], log.rule.ordering.length);
          return `SELECT key FROM (${new Versions(shape, log).logEvents(staged, [])})`;
        }),
      );
    }
    return files;
  }

  /**
   * Called after each write. Removes the least recently used files until the rest fit, and any that the last
   * 10 writes have not used.
   */
  async trim(): Promise<void> {
    let bytes = 0;
    for (const [name, file] of [...this.files].sort(([, a], [, b]) => b.round - a.round)) {
      bytes += file.bytes;
      if (bytes <= MAX_BYTES && file.round > this.round - 10) continue;
      this.files.delete(name);
      await rm(file.path, { force: true });
    }
    this.round++;
  }

  private async kept(name: string, query: () => Promise<string>): Promise<string> {
    let file = this.files.get(name);
    if (!file) {
      const path = join(this.folder, `keys-${this.count++}.parquet`);
      const options =
        'FORMAT parquet, COMPRESSION uncompressed, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 1';
      await this.db.run(`read the keys of ${name}`, `COPY (${await query()}) TO ${text(path)} (${options})`);
      await this.db.clear();
      this.files.set(name, (file = { path, bytes: (await stat(path)).size, round: 0 }));
    }
    file.round = this.round;
    return file.path;
  }

  /**
   * Whether the file's key range or bloom filter rules out all `keys`. JavaScript orders strings as Java
   * does.
   */
  private async rulesOut({ table }: TableShape, path: string, keys: string[] | null): Promise<boolean> {
    if (!keys) return false;
    const readFooter = async (): Promise<void> => {
      const { keyValues } = await withFile(table.storage, path, readParquetFooter);
      const { minKey, maxKey } = BLOOM_FOOTER_KEYS;
      this.ranges.set(path, { min: keyValues.get(minKey), max: keyValues.get(maxKey) });
      this.filters.set(path, BloomFilter.inFooter(keyValues) ?? []);
    };
    if (!this.ranges.has(path)) await readFooter();
    const { min, max } = this.ranges.get(path)!;
    const inRange =
      min === undefined || max === undefined ? keys : keys.filter((key) => key >= min && key <= max);
    if (inRange.length === 0) return true;
    if (!this.filters.has(path)) await readFooter();
    const filters = this.filters.get(path)!;
    return filters.length > 0 && !inRange.some((key) => filters.some((filter) => filter.mightContain(key)));
  }
}
