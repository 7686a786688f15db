import { parsing, UnsupportedError } from '@laketender/common/errors';
import type { ReadableFile } from '@laketender/storage/storage';
import { int32, int64 } from '../big-endian.ts';

/** The block types, in the order of their numbers on storage. */
const BLOCK_TYPES = ['command', 'delete', 'corrupt', 'avro', 'hfile', 'parquet', 'cdc'] as const;
const HEADER_KEYS = [
  'instant',
  'targetInstant',
  'schema',
  'commandType',
  'compactedInstants',
  'recordPositions',
  'blockIdentifier',
  'isPartial',
  'positionsBaseInstant',
] as const;

export type BlockType = (typeof BLOCK_TYPES)[number];
export type BlockHeader = Partial<Record<(typeof HEADER_KEYS)[number], string>>;

export interface LogBlock {
  type: BlockType;
  header: BlockHeader;
  offset: number;
  contentOffset: number;
  contentLength: number;
}

/** Bytes that do not form a complete block: what a crashed writer left, or damage. */
export interface TornRange {
  offset: number;
  end: number;
  /** The instant in the block's header, if enough of the header is left. */
  instant: string | undefined;
  /**
   * True if the block is shorter than its declared length, as when a writer dies, rather than overwritten.
   */
  isCutShort: boolean;
}

const MAGIC = Buffer.from('#HUDI#');
const FORMAT_VERSION = 1;
/** The magic and the length that follows it. */
const LEAD = MAGIC.length + 8;
/** The number of bytes that follow the content of a block without a footer. */
export const BLOCK_TRAILER_BYTES = 12;
const MAX_BLOCK_BYTES = 2 ** 31 - 1;
const FIRST_READ = 16 * 1024;
const SCAN_STEP = 1024 * 1024;

/** Finds a log file's blocks and reads their headers. Contents stay on storage. */
export async function scanLogFile(file: ReadableFile): Promise<{ blocks: LogBlock[]; torn: TornRange[] }> {
  const blocks: LogBlock[] = [];
  const torn: TornRange[] = [];
  for (let offset = 0; offset < file.size;) {
    const whole = await endOfWholeBlock(file, offset);
    const end = whole ?? (await nextMagic(file, offset + 1));
    if (whole === null) torn.push({ offset, end, ...(await examineTornBlock(file, offset, end)) });
    else blocks.push(await readBlock(file, offset, end));
    offset = end;
  }
  return { blocks, torn };
}

export function encodeLogBlock(type: BlockType, header: BlockHeader, content: Buffer): Buffer {
  const entries = HEADER_KEYS.flatMap((key, number) => {
    const value = header[key];
    return value === undefined
      ? []
      : [Buffer.concat([int32(number), int32(Buffer.byteLength(value)), Buffer.from(value)])];
  });
  const body = [int32(FORMAT_VERSION), int32(BLOCK_TYPES.indexOf(type)), int32(entries.length), ...entries];
  body.push(int64(content.length), content, int32(0));
  const length = body.reduce((sum, part) => sum + part.length, 8);
  return Buffer.concat([MAGIC, int64(length), ...body, int64(length + MAGIC.length)]);
}

/** A block is whole when its leading and trailing lengths agree. */
async function endOfWholeBlock(file: ReadableFile, offset: number): Promise<number | null> {
  if (offset + LEAD > file.size) return null;
  const lead = await file.read(offset, LEAD);
  const length = Number(lead.readBigInt64BE(MAGIC.length));
  const end = offset + LEAD + length;
  if (!lead.subarray(0, MAGIC.length).equals(MAGIC) || length < 8 || end > file.size) return null;
  return Number((await file.read(end - 8, 8)).readBigInt64BE()) === length + MAGIC.length ? end : null;
}

async function readBlock(file: ReadableFile, offset: number, end: number): Promise<LogBlock> {
  const refuse = (what: string): never => {
    throw new UnsupportedError(
      `${file.name}: the log block at offset ${offset} has ${what}, which is not supported.`,
    );
  };
  const available = end - offset - LEAD;
  if (available > MAX_BLOCK_BYTES) refuse('a size over 2 GB');
  let bytes = await file.read(offset + LEAD, Math.min(FIRST_READ, available));
  while (bytes.length < available && !holdsHeader(bytes)) {
    bytes = await file.read(offset + LEAD, Math.min(bytes.length * 8, available));
  }
  return parsing(file.name, `the header of the log block at offset ${offset}`, () => {
    if (bytes.readInt32BE(0) !== FORMAT_VERSION) refuse(`the format version ${bytes.readInt32BE(0)}`);
    const type = BLOCK_TYPES[bytes.readInt32BE(4)] ?? refuse(`the block type ${bytes.readInt32BE(4)}`);
    const { header, next } = parseHeader(bytes);
    if (next === null) throw new Error('it is longer than the block');
    const contentLength = Number(bytes.readBigInt64BE(next));
    const contentOffset = offset + LEAD + next + 8;
    if (contentLength < 0 || contentOffset + contentLength > end - BLOCK_TRAILER_BYTES)
      throw new Error('the content is longer than the block');
    return { type, header, offset, contentOffset, contentLength };
  });
}

function holdsHeader(bytes: Buffer): boolean {
  return parseHeader(bytes).next !== null;
}

/**
 * Reads as many header entries as the bytes hold. `next` is the offset of the content's length, or null if
 * the bytes do not reach that far.
 */
function parseHeader(bytes: Buffer): { header: BlockHeader; next: number | null } {
  const header: BlockHeader = {};
  if (bytes.length < 12) return { header, next: null };
  let at = 12;
  for (let left = bytes.readUInt32BE(8); left > 0; left--) {
    const end = at + 8 > bytes.length ? Infinity : at + 8 + bytes.readUInt32BE(at + 4);
    if (end > bytes.length) return { header, next: null };
    const key = HEADER_KEYS[bytes.readUInt32BE(at)];
    if (key) header[key] = bytes.toString('utf8', at + 8, end);
    at = end;
  }
  return { header, next: at + 8 <= bytes.length ? at : null };
}

async function examineTornBlock(
  file: ReadableFile,
  offset: number,
  end: number,
): Promise<Pick<TornRange, 'instant' | 'isCutShort'>> {
  if (end - offset <= LEAD) return { instant: undefined, isCutShort: true };
  const bytes = await file.read(offset, Math.min(SCAN_STEP, end - offset));
  return {
    instant: parseHeader(bytes.subarray(LEAD)).header.instant,
    isCutShort: Number(bytes.readBigInt64BE(MAGIC.length)) > end - offset - LEAD,
  };
}

async function nextMagic(file: ReadableFile, from: number): Promise<number> {
  for (let offset = from; offset < file.size; offset += SCAN_STEP) {
    const found = (await file.read(offset, Math.min(SCAN_STEP + MAGIC.length, file.size - offset))).indexOf(
      MAGIC,
    );
    if (found >= 0) return offset + found;
  }
  return file.size;
}
