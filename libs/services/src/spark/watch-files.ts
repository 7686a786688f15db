import { totalsOfFiles } from '@laketender/engine/run/file-totals';
import { joinPath, type Storage } from '@laketender/storage/storage';
import type { RollbackFiles } from '@laketender/table-format/instants/rollback-files';
import type { ServiceReceipt } from '../service/outcome.ts';

type Change = Pick<ServiceReceipt, 'before' | 'after'>;

/**
 * Watches folders, since Hudi decides which files it deletes and adds. The returned function reports the
 * files deleted (`before`) and added (`after`) since this call.
 */
export async function watchFiles(storage: Storage, folders: string[]): Promise<() => Promise<Change>> {
  const list = async (): Promise<Map<string, { size: number }>> => {
    const files = new Map<string, { size: number }>();
    for (const folder of new Set(folders)) {
      for (const entry of await storage.list(folder))
        if (!entry.isFolder && !entry.name.endsWith('.crc')) files.set(joinPath(folder, entry.name), entry);
    }
    return files;
  };
  const earlier = await list();
  return async () => {
    const later = await list();
    const only = (these: typeof later, others: typeof later): Change['after'] =>
      totalsOfFiles([...these].flatMap(([path, file]) => (others.has(path) ? [] : file)));
    return { before: only(earlier, later), after: only(later, earlier) };
  };
}

export function partitionsWith({ files, slices }: RollbackFiles): string[] {
  return [...files, ...slices].map(({ partition }) => partition);
}
