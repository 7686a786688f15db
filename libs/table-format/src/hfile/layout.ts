/** The constants of HFile version 3, which the reader and the writer share. */
export const MAGIC = {
  data: 'DATABLK*',
  meta: 'METABLKc',
  rootIndex: 'IDXROOT2',
  fileInfo: 'FILEINF2',
  trailer: 'TRABLK"$',
} as const;

export const FILE_INFO_PREFIX = 'PBUF';
export const MAJOR_VERSION = 3;
export const TRAILER_SIZE = 4096;
export const BLOCK_HEADER_SIZE = 33;

export const TRAILER_FIELD = {
  fileInfoOffset: 1,
  rootIndexOffset: 2,
  indexSize: 3,
  totalSize: 4,
  dataBlockCount: 5,
  metaBlockCount: 6,
  entryCount: 7,
  indexLevels: 8,
  firstDataBlockOffset: 9,
  lastDataBlockOffset: 10,
  comparator: 11,
  codec: 12,
  encryptionKey: 13,
} as const;

/** A codec is stored as its position in this list. */
export const CODECS = ['lzo', 'gzip', 'none', 'snappy', 'lz4', 'bzip2', 'zstd'] as const;

export interface HFileEntry {
  key: Buffer;
  value: Buffer;
}
