import { messageOf } from '@laketender/common/errors';
import { joinPath, type Storage } from '@laketender/storage/storage';

const FOLDER_CONCURRENCY = 16;

type Find = { folder: string; error?: string };

/**
 * Yields the folders below a root that hold a table, and those that could not be read. It never descends into
 * a table.
 */
export async function* findTables(
  root: Storage,
  maxDepth: number,
  isKnown: (folder: string) => boolean,
  signal: AbortSignal,
): AsyncGenerator<Find> {
  let level = [''];
  for (let depth = 0; level.length > 0; depth++) {
    const below: string[] = [];
    const visit = async (folder: string): Promise<Find | undefined> => {
      if (isKnown(folder) || (await root.stat(joinPath(folder, '.hoodie/hoodie.properties'))))
        return { folder };
      if (depth === maxDepth) return undefined;
      // Hadoop hides these names, and jobs keep their unfinished output under them.
      const folders = (await root.list(folder)).filter(
        ({ name, isFolder }) => isFolder && !/^[._]/.test(name),
      );
      for (const { name } of folders) below.push(joinPath(folder, name));
      return undefined;
    };
    for (let start = 0; start < level.length && !signal.aborted; start += FOLDER_CONCURRENCY) {
      const batch = level.slice(start, start + FOLDER_CONCURRENCY);
      const finds = await Promise.all(
        batch.map((folder) => visit(folder).catch((error: unknown) => ({ folder, error: messageOf(error) }))),
      );
      yield* finds.filter((find) => find !== undefined);
    }
    level = below.sort();
  }
}
