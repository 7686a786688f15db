import { gunzipSync } from 'node:zlib';
import {
  DamagedFileError,
  errorCodeOf,
  LaketenderError,
  messageOf,
  parsing,
  RefusedError,
} from '@laketender/common/errors';
import { joinPath, type Storage } from '@laketender/storage/storage';
import { decompress as unzstd } from 'fzstd';
import { parquetMetadataAsync, parquetReadObjects } from 'hyparquet';
import { checkPages } from '../parquet/check-pages.ts';
import { compareText } from './instant.ts';

// The archive of table versions 8 and 9: Parquet files, a manifest that lists them, and its number in
// `_version_`.

export const VERSION_FILE = '_version_';

export interface HistoryFile {
  name: string;
  size: number;
  /** The earliest and the latest instant time in the file. */
  first: string;
  last: string;
  /** How many times the file's instants have been merged into a larger file. */
  layer: number;
}

export interface Manifest {
  /** The manifest's number, or 0 if nothing is archived. */
  version: number;
  /** The history files, oldest first. */
  files: HistoryFile[];
}

export interface HistoryRow {
  instantTime: string;
  completionTime: string | null;
  action: string;
  /** The bytes of the completed file, and of the plan. */
  metadata: Uint8Array | null;
  plan: Uint8Array | null;
  version: number;
}

/** Returns the completion times of archived instants. Instants that the archive lacks are left out. */
export async function archivedCompletionTimes(
  storage: Storage,
  folder: string,
  times: ReadonlySet<string>,
): Promise<Map<string, string>> {
  const found = new Map<string, string>();
  if (times.size === 0) return found;
  for (const { name, first, last } of (await currentManifest(storage, folder)).files) {
    if (![...times].some((time) => time >= first && time <= last)) continue;
    for await (const rows of readHistoryFile(storage, joinPath(folder, name), [
      'instantTime',
      'completionTime',
    ])) {
      for (const { instantTime, completionTime } of rows) {
        if (times.has(instantTime) && completionTime) found.set(instantTime, completionTime);
      }
    }
  }
  return found;
}

/**
 * Reads the manifest that `_version_` names; any later manifest was left by a crash. Hudi replaces
 * `_version_` in two steps, so the newest manifest is used while that file is missing or invalid.
 */
export async function currentManifest(storage: Storage, folder: string): Promise<Manifest> {
  const named = await storage.read(joinPath(folder, VERSION_FILE)).then(String, (error: unknown) => {
    if (errorCodeOf(error) === 'ENOENT') return '';
    throw error;
  });
  const version = /^\d+$/.test(named)
    ? Number(named)
    : Math.max(0, ...manifestVersionsIn(await storage.listNames(folder)));
  return version === 0 ? { version, files: [] } : readManifest(storage, folder, version);
}

export function manifestVersionsIn(names: string[]): number[] {
  return names.flatMap((name) => /^manifest_(\d+)$/.exec(name)?.[1] ?? []).map(Number);
}

export async function readManifest(storage: Storage, folder: string, version: number): Promise<Manifest> {
  const path = joinPath(folder, `manifest_${version}`);
  const text = (await storage.read(path)).toString();
  return parsing(storage.describe(path), 'its manifest', () => {
    const { files } = JSON.parse(text) as { files: { fileName: string; fileLen: number }[] };
    const parsed = files.map(({ fileName, fileLen }) => {
      const file = historyFileOf(fileName, fileLen);
      if (!file) throw new Error(`${fileName} is not the name of a history file`);
      return file;
    });
    return { version, files: parsed.sort((a, b) => compareText(a.name, b.name)) };
  });
}

export function historyFileOf(name: string, size: number): HistoryFile | null {
  const [, first, last = '', layer] = /^(\d+)_(\d+)_(\d)\.parquet$/.exec(name) ?? [];
  return first === undefined ? null : { name, size, first, last, layer: Number(layer) };
}

/** Reads one row group at a time. */
export async function* readHistoryFile<Column extends keyof HistoryRow>(
  storage: Storage,
  path: string,
  columns: Column[],
): AsyncGenerator<Pick<HistoryRow, Column>[]> {
  const opened = await storage.open(path);
  const read = async (start: number, end: number): Promise<ArrayBuffer> =>
    new Uint8Array(await opened.read(start, end - start)).buffer;
  const slice = (start: number, end = opened.size): Promise<ArrayBuffer> => {
    const bytes = read(start, end);
    // hyparquet reads ahead, and a failure that it never awaits would end the process.
    bytes.catch(() => undefined);
    return bytes;
  };
  const file = { byteLength: opened.size, slice };
  try {
    await checkPages(opened, ({ name }) => columns.some((column) => column === name));
    const metadata = await parquetMetadataAsync(file);
    let rowStart = 0;
    for (const group of metadata.row_groups) {
      const rowEnd = rowStart + Number(group.num_rows);
      const options = { file, metadata, columns, rowStart, rowEnd, utf8: false, compressors: DECOMPRESSORS };
      yield (await parquetReadObjects(options)) as Pick<HistoryRow, Column>[];
      rowStart = rowEnd;
    }
  } catch (error) {
    if (error instanceof LaketenderError) throw error;
    if (messageOf(error).includes('unsupported compression'))
      throw new RefusedError(`${opened.name}: ${messageOf(error)}.`);
    throw new DamagedFileError(opened.name, messageOf(error), { cause: error });
  } finally {
    await opened.close();
  }
}

/** Hudi writes its history in the codec of the table's files. */
const DECOMPRESSORS = {
  GZIP: (bytes: Uint8Array, size: number) =>
    new Uint8Array(gunzipSync(bytes, { maxOutputLength: Math.max(size, 1) })),
  ZSTD: (bytes: Uint8Array) => unzstd(bytes),
};
