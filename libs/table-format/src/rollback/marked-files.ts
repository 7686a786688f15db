import { errorCodeOf } from '@laketender/common/errors';
import { assertInside, fileNameOf, joinPath, type Storage } from '@laketender/storage/storage';
import { markerFolderOf } from '../file-group/markers.ts';

export interface Markers {
  /** The data files that the write's markers name. The write may have died before it created them. */
  files: { partition: string; name: string }[];
  /** When the last marker changed, or 0 if there are no markers. */
  modifiedMs: number;
}

const MARKER = /^(.+)\.marker\.(?:CREATE|MERGE|APPEND)$/s;
/** The timeline server gathers markers in these files, one to a line. */
const MARKER_LIST = /^MARKERS\d+$/;

export async function readMarkers(storage: Storage, time: string): Promise<Markers> {
  const names: string[] = [];
  let modifiedMs = 0;
  const walk = async (folder: string): Promise<void> => {
    for (const entry of await storage.list(joinPath(markerFolderOf(time), folder))) {
      const path = joinPath(folder, entry.name);
      if (entry.isFolder) {
        await walk(path);
        continue;
      }
      modifiedMs = Math.max(modifiedMs, entry.modifiedMs);
      if (!MARKER_LIST.test(path)) names.push(path);
      else for (const line of await linesOf(storage, joinPath(markerFolderOf(time), path))) names.push(line);
    }
  };
  await walk('');
  const files = names.flatMap((marker) => {
    // On an unpartitioned table, the timeline server can leave a slash in front.
    const path = MARKER.exec(marker)?.[1]?.replace(/^\/(?!.*\/)/, '');
    if (path === undefined) return [];
    assertInside(storage.location, path);
    return { partition: path.slice(0, Math.max(0, path.lastIndexOf('/'))), name: fileNameOf(path) };
  });
  return { files, modifiedMs };
}

async function linesOf(storage: Storage, path: string): Promise<string[]> {
  try {
    return (await storage.read(path)).toString().split(/\r?\n/);
  } catch (error) {
    // The write has just completed, and its markers were deleted.
    if (errorCodeOf(error) === 'ENOENT') return [];
    throw error;
  }
}
