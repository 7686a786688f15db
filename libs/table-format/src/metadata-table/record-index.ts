import { DamagedFileError } from '@laketender/common/errors';
import type { TimelineClock } from '../table/clock.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { wallTimeOf } from '../timeline/instant-time.ts';
import { encodeBlocks, type MetadataChanges, type PartitionChanges } from './delta-commit.ts';
import { fileGroupIndex, partitionOfKey } from './keys.ts';
import { fileGroupsOf, openMetadataTable, type MetadataTable } from './metadata-table.ts';
import { RECORD_TYPE, type MetadataRecord } from './record.ts';

const PARTITION = 'record_index';
/**
 * A record index that is not global has separate file groups for each partition, with the partition's escaped
 * path in their ids.
 */
const PARTITIONED_ID = /^record-index-(.*)-\d{4,}-\d+$/;
const BUFFERED_KEYS = 200_000;

type Location = NonNullable<MetadataRecord['recordIndexMetadata']>;

/**
 * Collects what one instant changes in the record index, as compressed log blocks of about 25 bytes a key.
 */
export class RecordIndexChanges {
  private readonly metadata: MetadataTable;
  private readonly time: string;
  private readonly epochMs: bigint;
  private readonly fileIds: string[];
  private readonly blocks = new Map<string, Buffer[]>();
  /** Buffered locations, by the index's file group and then by key. Null means that the key is deleted. */
  private readonly buffered = new Map<string, Map<string, Location | null>>();
  private bufferedKeys = 0;

  private constructor(metadata: MetadataTable, time: string, epochMs: number, fileIds: string[]) {
    this.metadata = metadata;
    this.time = time;
    this.epochMs = BigInt(epochMs);
    this.fileIds = fileIds;
  }

  /** Returns null if the table has no record index. */
  static async open(
    table: HudiTable,
    time: string,
    clock: TimelineClock,
  ): Promise<RecordIndexChanges | null> {
    const metadata = hasRecordIndex(table) ? await openMetadataTable(table) : null;
    if (!metadata) return null;
    const fileIds = (await fileGroupsOf(metadata, PARTITION)).map(({ fileId }) => fileId);
    const offsetMs = clock.source === 'unknown' ? 0 : clock.offsetMs(Date.now());
    return new RecordIndexChanges(metadata, time, wallTimeOf(time) - offsetMs, fileIds);
  }

  /** Whether each partition has an index of its own. */
  get isPartitioned(): boolean {
    return this.fileIds.some((fileId) => PARTITIONED_ID.test(fileId));
  }

  move(keys: string[], partition: string, fileId: string): void {
    this.add(keys, partition, {
      partitionName: partition,
      ...storedFileId(fileId),
      instantTime: this.epochMs,
    });
  }

  remove(keys: string[], partition: string): void {
    this.add(keys, partition, null);
  }

  finish(): MetadataChanges {
    this.flush();
    return new Map([[PARTITION, { blocks: this.blocks }]]);
  }

  private add(keys: string[], partition: string, location: Location | null): void {
    const fileIds = this.fileGroupsFor(partition);
    for (const key of keys) {
      const fileId = fileIds[fileGroupIndex(key, fileIds.length)]!;
      const own = this.buffered.get(fileId) ?? new Map<string, Location | null>();
      this.buffered.set(fileId, own.set(key, location));
    }
    this.bufferedKeys += keys.length;
    if (this.bufferedKeys >= BUFFERED_KEYS) this.flush();
  }

  private flush(): void {
    for (const [fileId, own] of this.buffered) {
      const changes: Required<Omit<PartitionChanges, 'blocks'>> = { records: [], deletedKeys: [] };
      for (const [key, recordIndexMetadata] of own) {
        if (recordIndexMetadata)
          changes.records.push({ key, type: RECORD_TYPE.recordIndex, recordIndexMetadata });
        else changes.deletedKeys.push(key);
      }
      const blocks = encodeBlocks(this.metadata, PARTITION, this.time, changes);
      this.blocks.set(fileId, [...(this.blocks.get(fileId) ?? []), ...blocks]);
    }
    this.buffered.clear();
    this.bufferedKeys = 0;
  }

  /**
   * Keys are assigned to file groups by hash modulo the number of groups, so a missing group would send them
   * where no writer looks.
   */
  private fileGroupsFor(partition: string): string[] {
    const own = this.fileIds.filter((fileId) => {
      const escaped = PARTITIONED_ID.exec(fileId)?.[1];
      const path = escaped?.replace(/%([0-9A-F]{2})/g, (_, hex: string) =>
        String.fromCharCode(parseInt(hex, 16)),
      );
      return path === undefined || partitionOfKey(path) === partition;
    });
    const isComplete = own.every((fileId, i) => Number(/-(\d{4,})(-\d{1,3})?$/.exec(fileId)?.[1]) === i);
    if (own.length > 0 && isComplete) return own;
    const cause = `it lacks a file group for the keys of the partition ${JSON.stringify(partition)}`;
    throw new DamagedFileError(this.metadata.storage.describe(PARTITION), cause);
  }
}

/** A UUID, with a number after it or none, is stored as its halves. Any other id is stored as text. */
function storedFileId(fileId: string): Omit<Location, 'partitionName' | 'instantTime'> {
  const [, uuid, index = -1] =
    /^([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})(?:-(0|[1-9]\d{0,8}))?$/.exec(fileId) ?? [];
  if (!uuid) return { fileIdHighBits: -1n, fileIdLowBits: -1n, fileIndex: -1, fileId, fileIdEncoding: 1 };
  const digits = uuid.replaceAll('-', '');
  const half = (start: number): bigint => BigInt.asIntN(64, BigInt(`0x${digits.slice(start, start + 16)}`));
  return {
    fileIdHighBits: half(0),
    fileIdLowBits: half(16),
    fileIndex: Number(index),
    fileId: '',
    fileIdEncoding: 0,
  };
}

export function hasRecordIndex({ config }: HudiTable): boolean {
  return config.metadataPartitions.includes(PARTITION);
}
