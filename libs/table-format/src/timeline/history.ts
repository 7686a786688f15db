import { gunzipSync } from 'node:zlib';
import { decompress as unzstd } from 'fzstd';
import { parquetReadObjects } from 'hyparquet';
import { DamagedFileError, LaketenderError, messageOf, parsing, RefusedError } from '../errors.ts';
import { joinPath, withFile, type Storage } from '../storage/storage.ts';

/** When archived instants completed, from the history of table versions 8 and 9. Unknown ones are left out. */
export async function archivedCompletionTimes(
  storage: Storage,
  folder: string,
  times: ReadonlySet<string>,
): Promise<Map<string, string>> {
  const found = new Map<string, string>();
  if (times.size === 0) return found;
  for (const name of await historyFiles(storage, folder)) {
    const [first = '', last = ''] = name.split('_');
    if (![...times].some((time) => time >= first && time <= last)) continue;
    for (const row of await readTimes(storage, joinPath(folder, name))) {
      const time = String(row.instantTime);
      if (times.has(time) && typeof row.completionTime === 'string') found.set(time, row.completionTime);
    }
  }
  return found;
}

async function historyFiles(storage: Storage, folder: string): Promise<string[]> {
  const versions = (await storage.listNames(folder)).flatMap(
    (name) => /^manifest_(\d+)$/.exec(name)?.[1] ?? [],
  );
  if (versions.length === 0) return [];
  const path = joinPath(folder, `manifest_${Math.max(...versions.map(Number))}`);
  const text = (await storage.read(path)).toString();
  return parsing(storage.describe(path), 'its manifest', () =>
    (JSON.parse(text) as { files: { fileName: string }[] }).files.map((file) => file.fileName),
  );
}

function readTimes(storage: Storage, path: string): Promise<Record<string, unknown>[]> {
  return withFile(storage, path, async (file) => {
    const slice = async (start: number, end = file.size): Promise<ArrayBuffer> =>
      new Uint8Array(await file.read(start, end - start)).buffer;
    try {
      return await parquetReadObjects({
        file: { byteLength: file.size, slice },
        columns: ['instantTime', 'completionTime'],
        // Hudi writes its history in the codec of the table's files.
        compressors: { GZIP: (bytes) => new Uint8Array(gunzipSync(bytes)), ZSTD: (bytes) => unzstd(bytes) },
      });
    } catch (error) {
      if (error instanceof LaketenderError) throw error;
      if (messageOf(error).includes('unsupported compression'))
        throw new RefusedError(`${file.name}: ${messageOf(error)}.`);
      throw new DamagedFileError(file.name, messageOf(error), { cause: error });
    }
  });
}
