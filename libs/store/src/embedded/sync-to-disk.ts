import { closeSync, fdatasyncSync, fsyncSync, openSync } from 'node:fs';

/** Returns once the file or folder is on the disk. `descriptor` is that of the file, if it is open. */
export function syncToDisk(path: string, descriptor?: number): void {
  if (descriptor !== undefined) return fdatasyncSync(descriptor);
  const opened = openSync(path, 'r');
  try {
    fsyncSync(opened);
  } finally {
    closeSync(opened);
  }
}
