import { stat } from 'node:fs';
import { StorageError } from '../errors.ts';
import type { StorageEntry } from './storage.ts';

/** Enough to keep Node's file threads busy, and few enough that other work gets its turn. */
const AT_ONCE = 32;

/**
 * The sizes and times of these names in a local folder, in their order, without those that are gone. It uses
 * callbacks, since promises would take more time than the calls themselves.
 */
export function entriesIn(folder: string, names: string[]): Promise<StorageEntry[]> {
  const entries = new Array<StorageEntry | null>(names.length).fill(null);
  let [started, ended] = [0, 0];
  return new Promise((resolve, reject) => {
    const next = (): void => {
      const position = started++;
      const name = names[position];
      if (name === undefined) {
        if (ended === names.length) resolve(entries.filter((entry) => entry !== null));
        return;
      }
      stat(`${folder}/${name}`, (error, found) => {
        if (!error)
          entries[position] = {
            name,
            isFolder: found.isDirectory(),
            size: found.size,
            modifiedMs: found.mtimeMs,
          };
        else if (error.code !== 'ENOENT' && error.code !== 'ENOTDIR')
          return reject(new StorageError('look at', `${folder}/${name}`, error));
        ended++;
        next();
      });
    };
    for (let lane = 0; lane < Math.min(AT_ONCE, names.length || 1); lane++) next();
  });
}
