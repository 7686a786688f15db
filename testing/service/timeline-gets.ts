import { existsSync, watch } from 'node:fs';
import { join } from 'node:path';

/** Resolves as the timeline of a table of version 8 or later gets a file of such a name. */
export function timelineGets(table: string, name: RegExp): Promise<void> {
  const folder = join(table, '.hoodie/timeline');
  return new Promise((resolve) => {
    const watcher = watch(folder, (_, file) => {
      if (!file || !name.test(file) || !existsSync(join(folder, file))) return;
      watcher.close();
      resolve();
    });
  });
}
