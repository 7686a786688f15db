import { createHash } from 'node:crypto';
import xxhash from 'xxhash-wasm';

/** The seed of each of Hudi's XXH64 hashes. */
const HASH_SEED = 0xffffffffdabadaban;

/** The key of the record in `files` that lists the partitions. */
export const ALL_PARTITIONS_KEY = '__all_partitions__';

/** The keys of the indexes, which are made of hashed names. */
export interface IndexKeys {
  columnStats(column: string, partition: string, fileName: string): string;
  /** Also the prefix of the keys of that column's file statistics in that partition. */
  partitionStats(column: string, partition: string): string;
  bloomFilter(partition: string, fileName: string): string;
}

let hasher: ReturnType<typeof xxhash> | undefined;

export async function indexKeys(): Promise<IndexKeys> {
  const hash = await (hasher ??= xxhash());
  const nameId = (name: string): string => {
    const bytes = Buffer.alloc(8);
    bytes.writeBigUInt64BE(hash.h64(name, HASH_SEED));
    return bytes.toString('base64');
  };
  const partitionId = (partition: string): string => nameId(partitionKey(partition));
  const fileId = (fileName: string): string => createHash('md5').update(fileName).digest('base64');
  return {
    columnStats: (column, partition, fileName) => nameId(column) + partitionId(partition) + fileId(fileName),
    partitionStats: (column, partition) => nameId(column) + partitionId(partition),
    bloomFilter: (partition, fileName) => partitionId(partition) + fileId(fileName),
  };
}

/** An unpartitioned table's one partition has an empty path, and a key cannot be empty. */
export function partitionKey(partition: string): string {
  return partition === '' ? '.' : partition;
}

export function partitionOfKey(key: string): string {
  return key === '.' ? '' : key;
}

/**
 * Returns the position of a key's file group among a partition's file groups, sorted by id. The hash is
 * Java's `String.hashCode`.
 */
export function fileGroupIndex(key: string, groupCount: number): number {
  let hash = 0;
  for (let i = 0; i < key.length; i++) hash = (Math.imul(31, hash) + key.charCodeAt(i)) | 0;
  return Math.abs(hash) % groupCount;
}

/** A key of `column_stats` or `partition_stats` begins with a 64-bit hash of its column, in base64. */
export function columnIdOf(key: string): string {
  return key.slice(0, 12);
}
