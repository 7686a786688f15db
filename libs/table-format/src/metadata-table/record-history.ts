import { avroTypeOf } from '../avro/avro-type.ts';
import { DamagedFileError, parsing, UnsupportedError } from '../errors.ts';
import { latestSliceOf, type FileSlice } from '../file-group/file-slice.ts';
import { readHFile } from '../hfile/read.ts';
import { readCommittedBlocks } from '../log/committed-blocks.ts';
import { decodeDeletedKeys } from '../log/delete-block.ts';
import { joinPath, withFile } from '../storage/storage.ts';
import { fileGroupsOf, type MetadataTable } from './metadata-table.ts';
import type { MetadataRecord } from './record.ts';

export type KeyFilter = (key: string) => boolean;

/** The records of one key since it was last deleted, oldest first. */
export interface RecordHistory {
  key: string;
  records: MetadataRecord[];
}

/** Reads a partition one file group at a time, and decodes only the wanted keys. */
export async function* readHistories(
  metadata: MetadataTable,
  partition: string,
  isWanted: KeyFilter = () => true,
): AsyncGenerator<RecordHistory> {
  if (!metadata.data.config.metadataPartitions.includes(partition)) return;
  for (const group of await fileGroupsOf(metadata, partition)) {
    const slice = latestSliceOf(group);
    if (!slice) continue;
    for (const [key, records] of await readSlice(metadata, slice, isWanted)) yield { key, records };
  }
}

async function readSlice(
  metadata: MetadataTable,
  slice: FileSlice,
  isWanted: KeyFilter,
): Promise<Map<string, MetadataRecord[]>> {
  const { storage } = metadata;
  const histories = new Map<string, MetadataRecord[]>();
  const add = (records: Iterable<MetadataRecord>): void => {
    for (const record of records) {
      if (isTombstone(record)) histories.delete(record.key);
      else histories.set(record.key, [...(histories.get(record.key) ?? []), record]);
    }
  };
  if (slice.baseFile) {
    const path = joinPath(slice.partition, slice.baseFile.name);
    add(recordsIn(await storage.read(path), storage.describe(path), undefined, isWanted));
  }
  const isValid = validityRule(metadata);
  const { blocks, torn } = await readCommittedBlocks(storage, slice, isValid);
  const lost = torn.find(({ instant }) => instant !== undefined && isValid(instant));
  if (lost) throw new DamagedFileError(storage.describe(lost.path), `a block of ${lost.instant} is torn`);
  for (const { type, path, header, contentOffset, contentLength } of blocks) {
    const file = storage.describe(path);
    const content = await withFile(storage, path, (log) => log.read(contentOffset, contentLength));
    if (type === 'hfile') add(recordsIn(content, file, header.schema, isWanted));
    else if (type === 'delete') for (const key of decodeDeletedKeys(content, file)) histories.delete(key);
    else throw new UnsupportedError(`${file}: ${type} blocks are not supported in a metadata table.`);
  }
  return histories;
}

/** The metadata table is committed first, so its instant counts only once the data table's has completed too. */
function validityRule({ timeline, data }: MetadataTable): (instant: string) => boolean {
  // A savepoint shares the time of its write, and says nothing of it.
  const instants = data.timeline.instants.filter(({ action }) => action !== 'savepoint');
  const states = new Map(instants.map(({ time, state }) => [time, state]));
  // Table version 6 marks the metadata table's own instants with made-up or longer times.
  const isOwn = (time: string): boolean =>
    timeline.layout.hasCompletionTimes || time.startsWith('00000000000000') || time.length > 17;
  return (time) =>
    timeline.isCommitted(time) &&
    (states.has(time) ? states.get(time) === 'completed' : isOwn(time) || data.timeline.isArchived(time));
}

function* recordsIn(
  bytes: Buffer,
  file: string,
  blockSchema: string | undefined,
  isWanted: KeyFilter,
): Generator<MetadataRecord> {
  if (bytes.length === 0 && blockSchema !== undefined) return;
  const { info, entries } = readHFile(bytes, file);
  const type = parsing(file, 'its schema', () => avroTypeOf(blockSchema ?? String(info.get('schema'))));
  for (const entry of entries) {
    const key = entry.key.toString();
    if (!isWanted(key)) continue;
    yield { ...parsing(file, 'a record', () => type.fromBuffer(entry.value) as MetadataRecord), key };
  }
}

function isTombstone(record: MetadataRecord): boolean {
  const body = record.ColumnStatsMetadata ?? record.BloomFilterMetadata ?? record.SecondaryIndexMetadata;
  return body?.isDeleted ?? false;
}
