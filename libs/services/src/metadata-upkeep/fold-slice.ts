import { createHash, type Hash } from 'node:crypto';
import { setImmediate as breathe } from 'node:timers/promises';
import { UnsupportedError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import { int32 } from '@laketender/table-format/big-endian';
import { BloomFilter } from '@laketender/table-format/bloom/bloom-filter';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { HFileEntry } from '@laketender/table-format/hfile/layout';
import { readHFile } from '@laketender/table-format/hfile/read';
import { HFileWriter } from '@laketender/table-format/hfile/write';
import type { MetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { mergeLists, mergeStats } from '@laketender/table-format/metadata-table/read-indexes';
import {
  recordEncoder,
  recordSchemaOf,
  type MetadataRecord,
} from '@laketender/table-format/metadata-table/record';
import {
  baseEventsOf,
  logEventsOf,
  type KeyEvent,
} from '@laketender/table-format/metadata-table/record-history';
import { canMerge, relabelledFor } from '@laketender/table-format/metadata-table/stored-range';

/** We yield to the event loop after this many records, so that the lock can be refreshed while we work. */
const RECORDS_PER_YIELD = 4096;

export interface FoldedSlice {
  /** The content of the new base file. */
  bytes: Buffer;
  records: number;
  checksum: string;
}

/** What a slice's logs do to one key. */
interface Change {
  deletesBase: boolean;
  records: MetadataRecord[];
}

/**
 * Merges a slice of the metadata table into an HFile. The logs are decoded into memory, and the base file's
 * records are decoded one at a time.
 */
export async function foldSlice(
  metadata: MetadataTable,
  slice: FileSlice,
  signal?: AbortSignal,
): Promise<FoldedSlice> {
  const { version } = metadata.config;
  const refuse = (what: string): never => {
    const group = metadata.storage.describe(joinPath(slice.partition, slice.fileId));
    throw new UnsupportedError(`${group}: we cannot compact a file group with ${what}.`);
  };
  const changes = await changesIn(metadata, slice);
  const encode = recordEncoder(version);
  const writer = new HFileWriter();
  const hash = createHash('sha256');
  const filter = BloomFilter.forKeys(Infinity);
  let first: Buffer | undefined;
  let last: Buffer | undefined;
  let records = 0;
  for (const [key, history] of historiesOf(await baseEventsOf(metadata, slice), changes)) {
    const record = mergeHistory(history, refuse);
    if (!record) continue;
    if (last && last.compare(key) >= 0)
      refuse(`the key ${JSON.stringify(record.key)} doubled or out of order`);
    const entry = { key, value: encode(record) };
    writer.add(entry);
    hashEntry(hash, entry);
    filter.add(key, 0, key.length);
    [first, last] = [first ?? key, key];
    if (++records % RECORDS_PER_YIELD === 0) await breathe(undefined, { signal });
  }
  const info = new Map([
    ['schema', Buffer.from(recordSchemaOf(version))],
    ['minRecordKey', first ?? Buffer.alloc(0)],
    ['maxRecordKey', last ?? Buffer.alloc(0)],
    ['bloomFilterTypeCode', Buffer.from(filter.type)],
  ]);
  // With hoodie.metadata.bloom.filter.enable, Hudi's lookups fail on a file that has no filter.
  const bytes = writer.finish(info, { name: 'bloomFilter', content: Buffer.from(filter.serialize()) });
  return { bytes, records, checksum: hash.digest('hex') };
}

/** The checksum of an HFile's entries, computed as in `foldSlice`. */
export async function checksumOfHFile(bytes: Buffer, file: string): Promise<string> {
  const hash = createHash('sha256');
  let count = 0;
  for (const entry of readHFile(bytes, file).entries) {
    hashEntry(hash, entry);
    if (++count % RECORDS_PER_YIELD === 0) await breathe();
  }
  return hash.digest('hex');
}

async function changesIn(metadata: MetadataTable, slice: FileSlice): Promise<Map<string, Change>> {
  const changes = new Map<string, Change>();
  for await (const events of logEventsOf(metadata, slice)) {
    for (const [key, record] of events) {
      const known = changes.get(key);
      if (record && known) known.records.push(record);
      else changes.set(key, { deletesBase: !record, records: record ? [record] : [] });
    }
  }
  return changes;
}

/** Each key with its records since it was last deleted, in the order of the keys' bytes. */
function* historiesOf(
  base: Iterable<KeyEvent>,
  changes: Map<string, Change>,
): Generator<[Buffer, MetadataRecord[]]> {
  const descending = [...changes]
    .map(([key, change]) => ({ key: Buffer.from(key), ...change }))
    .sort((a, b) => b.key.compare(a.key));
  for (const [text, record] of base) {
    const key = Buffer.from(text);
    let next = descending.at(-1);
    for (; next && next.key.compare(key) < 0; next = descending.at(-1)) {
      yield [next.key, next.records];
      descending.pop();
    }
    const change = next?.key.equals(key) ? descending.pop() : undefined;
    yield [key, [...(record && !change?.deletesBase ? [record] : []), ...(change?.records ?? [])]];
  }
  for (const { key, records } of descending.reverse()) yield [key, records];
}

/** File lists and ranges accumulate. In every other partition, the last record wins. */
function mergeHistory(
  history: MetadataRecord[],
  refuse: (what: string) => never,
): MetadataRecord | undefined {
  const last = history.at(-1);
  if (last?.filesystemMetadata) {
    const files = [...mergeLists(history)].map(
      ([name, size]) => [name, { size: BigInt(size), isDeleted: false }] as const,
    );
    return { ...last, filesystemMetadata: Object.fromEntries(files) };
  }
  if (!last?.ColumnStatsMetadata) return last;
  const merged = mergeStats(history) ?? last.ColumnStatsMetadata;
  const ranges = history.flatMap((record) => record.ColumnStatsMetadata ?? []);
  const counted = ranges.slice(
    Math.max(
      0,
      ranges.findLastIndex(({ isTightBound }) => isTightBound),
    ),
  );
  if (!counted.every((range) => canMerge(relabelledFor(range, merged), merged)))
    refuse(`ranges of two types for the column ${merged.columnName} of ${merged.fileName}`);
  return { ...last, ColumnStatsMetadata: merged };
}

function hashEntry(hash: Hash, { key, value }: HFileEntry): void {
  hash.update(Buffer.concat([int32(key.length), key, int32(value.length), value]));
}
