import { DamagedFileError, parsing, UnsupportedError } from '@laketender/common/errors';
import { joinPath, withFile } from '@laketender/storage/storage';
import { avroTypeOf } from '../avro/avro-type.ts';
import { readCommittedBlocks } from '../file-group/committed-blocks.ts';
import { latestSliceOf, type FileSlice } from '../file-group/file-slice.ts';
import { readHFile } from '../hfile/read.ts';
import { decodeDeletedKeys } from '../log/delete-block.ts';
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

/** A key's next record, or null if it was deleted. */
export type KeyEvent = [key: string, record: MetadataRecord | null];

async function readSlice(
  metadata: MetadataTable,
  slice: FileSlice,
  isWanted: KeyFilter,
): Promise<Map<string, MetadataRecord[]>> {
  const histories = new Map<string, MetadataRecord[]>();
  const apply = (events: Iterable<KeyEvent>): void => {
    for (const [key, record] of events) {
      if (record) histories.set(key, [...(histories.get(key) ?? []), record]);
      else histories.delete(key);
    }
  };
  apply(await baseEventsOf(metadata, slice, isWanted));
  for await (const events of logEventsOf(metadata, slice, isWanted)) apply(events);
  return histories;
}

/** Returns the base file's records in file order. They are decoded as the iteration reaches them. */
export async function baseEventsOf(
  { storage }: MetadataTable,
  { partition, baseFile }: FileSlice,
  isWanted: KeyFilter = () => true,
): Promise<Iterable<KeyEvent>> {
  if (!baseFile) return [];
  const path = joinPath(partition, baseFile.name);
  return eventsIn(await storage.read(path), storage.describe(path), undefined, isWanted);
}

/** Yields the events of each log block, in the order in which the blocks take effect. */
export async function* logEventsOf(
  metadata: MetadataTable,
  slice: FileSlice,
  isWanted: KeyFilter = () => true,
): AsyncGenerator<Iterable<KeyEvent>> {
  const { storage } = metadata;
  const isValid = validityRule(metadata);
  const { blocks, torn } = await readCommittedBlocks(storage, slice, isValid);
  const lost = torn.find(({ instant }) => instant !== undefined && isValid(instant));
  if (lost) throw new DamagedFileError(storage.describe(lost.path), `a block of ${lost.instant} is torn`);
  for (const { type, path, header, contentOffset, contentLength } of blocks) {
    const file = storage.describe(path);
    const content = await withFile(storage, path, (log) => log.read(contentOffset, contentLength));
    if (type === 'hfile') yield eventsIn(content, file, header.schema, isWanted);
    else if (type === 'delete') yield decodeDeletedKeys(content, file).map((key): KeyEvent => [key, null]);
    else throw new UnsupportedError(`${file}: ${type} blocks are not supported in a metadata table.`);
  }
}

/**
 * The metadata table is committed first, so its instant is valid only once the data table's instant has
 * completed too.
 */
function validityRule({ timeline, config, data }: MetadataTable): (instant: string) => boolean {
  // A savepoint has the same time as its write, but its state says nothing about the write's state.
  const instants = data.timeline.instants.filter(({ action }) => action !== 'savepoint');
  const states = new Map(instants.map(({ time, state }) => [time, state]));
  // Table version 6 marks the metadata table's own instants with synthetic or longer times.
  const isOwn = (time: string): boolean =>
    !config.features.metadataTable.suffixesServiceInstants ||
    time.startsWith('00000000000000') ||
    time.length > 17;
  return (time) =>
    timeline.isCommitted(time) &&
    (states.has(time) ? states.get(time) === 'completed' : isOwn(time) || data.timeline.isArchived(time));
}

function* eventsIn(
  bytes: Buffer,
  file: string,
  blockSchema: string | undefined,
  isWanted: KeyFilter,
): Generator<KeyEvent> {
  if (bytes.length === 0 && blockSchema !== undefined) return;
  const { info, entries } = readHFile(bytes, file);
  const type = parsing(file, 'its schema', () => avroTypeOf(blockSchema ?? String(info.get('schema'))));
  for (const entry of entries) {
    const key = entry.key.toString();
    if (!isWanted(key)) continue;
    const record = {
      ...parsing(file, 'a record', () => type.fromBuffer(entry.value) as MetadataRecord),
      key,
    };
    yield [key, isTombstone(record) ? null : record];
  }
}

function isTombstone(record: MetadataRecord): boolean {
  const body = record.ColumnStatsMetadata ?? record.BloomFilterMetadata ?? record.SecondaryIndexMetadata;
  return body?.isDeleted ?? false;
}
