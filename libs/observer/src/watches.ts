import { unlessAborted } from '@laketender/common/abort';
import { LaketenderError } from '@laketender/common/errors';
import type { Table } from '@laketender/contracts/tables';
import { TableRoots } from '@laketender/security/table-roots';
import { TableWatch } from '@laketender/services/table-watch/table-watch';
import type { Storage } from '@laketender/storage/storage';
import { LRUCache } from 'lru-cache';

export type Watched = Pick<Table, 'path' | 'writer'>;

export interface WatchContext {
  storage: Storage;
  /**
   * Returns the table's `TableWatch`, which is created on first use, so that an unchanged table takes no
   * memory.
   */
  watch: () => TableWatch;
  signal: AbortSignal;
}

const BYTES_PER_WEIGHT = 200;

export interface WatchLimits {
  /** How long one observation of a table may take. */
  timeoutMs: number;
  /** The size of the cache that holds the tables' file listings between observations. */
  cacheBytes: number;
}

/** This process's cache of what it has read of each table, within a memory limit. */
export class Watches {
  private readonly cache: LRUCache<string, { watch: TableWatch }>;

  constructor(
    private readonly roots: TableRoots,
    private readonly limits: WatchLimits,
  ) {
    const maxSize = Math.ceil(limits.cacheBytes / BYTES_PER_WEIGHT);
    // A table that is larger than the cache stays until another needs the room.
    this.cache = new LRUCache({ maxSize, sizeCalculation: ({ watch }) => Math.min(watch.weight, maxSize) });
  }

  /** Runs `use` on a table. Returns or throws within the time limit, even if storage never responds. */
  async withWatch<T>(
    table: Watched,
    use: (from: WatchContext) => Promise<T>,
    stopping?: AbortSignal,
  ): Promise<T> {
    const { timeoutMs } = this.limits;
    const limit = new AbortController();
    const tooLong = `${table.path} was not read within ${timeoutMs / 1000} s (LAKETENDER_OBSERVE_LIMIT_SECONDS). The next observation goes on from where this one stopped.`;
    const timer = setTimeout(() => limit.abort(new LaketenderError(tooLong)), timeoutMs);
    const stop = (): void => limit.abort(new LaketenderError('The server is stopping.'));
    if (stopping?.aborted) stop();
    stopping?.addEventListener('abort', stop);
    try {
      return await unlessAborted(this.withWatchContext(table, limit.signal, use), limit.signal);
    } finally {
      clearTimeout(timer);
      stopping?.removeEventListener('abort', stop);
    }
  }

  private async withWatchContext<T>(
    table: Watched,
    signal: AbortSignal,
    use: (from: WatchContext) => Promise<T>,
  ): Promise<T> {
    // The roots are checked at every observation, since both they and the symbolic links in the path can
    // change.
    const storage = await this.roots.open(table.path);
    const key = keyOf({ ...table, path: storage.location });
    let used: TableWatch | undefined;
    const watch = (): TableWatch => {
      used ??= this.cache.get(key)?.watch ?? new TableWatch(storage, table.writer.timezone);
      if (!this.cache.has(key)) this.cache.set(key, { watch: used });
      return used;
    };
    try {
      return await use({ storage, watch, signal });
    } finally {
      // The cache computes the size only of a new value, so the watch is stored again in a new wrapper.
      if (used) this.cache.set(key, { watch: used });
    }
  }
}

function keyOf({ path, writer }: Watched): string {
  return `${writer.timezone ?? ''} ${path}`;
}
