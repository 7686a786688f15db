import { LaketenderError } from '@laketender/common/errors';
import type { Table } from '@laketender/contracts/tables';
import { TableRoots } from '@laketender/security/table-roots';
import { TableWatch } from '@laketender/services/observation/table-watch';
import type { Storage } from '@laketender/storage/storage';
import { Inject, Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { OPTIONS, type ApiOptions } from '../options.ts';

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

/** This replica's cache of what it has read of each table, within a memory limit. */
@Injectable()
export class Watches {
  private readonly cache: LRUCache<string, { watch: TableWatch }>;
  private readonly underWay = new Set<AbortController>();

  constructor(
    private readonly roots: TableRoots,
    @Inject(OPTIONS) private readonly options: Pick<ApiOptions, 'fleet'>,
  ) {
    const maxSize = Math.ceil(options.fleet.cacheBytes / BYTES_PER_WEIGHT);
    // A table that is larger than the cache stays until another needs the room.
    this.cache = new LRUCache({ maxSize, sizeCalculation: ({ watch }) => Math.min(watch.weight, maxSize) });
  }

  /** Runs `use` on a table. Returns or throws within the time limit, even if storage never responds. */
  async withWatch<T>(table: Watched, use: (from: WatchContext) => Promise<T>): Promise<T> {
    const { observationTimeoutMs } = this.options.fleet;
    const limit = new AbortController();
    const tooLong = `${table.path} was not read within ${observationTimeoutMs / 1000} s (LAKETENDER_OBSERVE_LIMIT_SECONDS). The next observation goes on from where this one stopped.`;
    const timer = setTimeout(() => limit.abort(new LaketenderError(tooLong)), observationTimeoutMs);
    const cutOff = new Promise<never>((_resolve, reject) => {
      limit.signal.addEventListener('abort', () => reject(limit.signal.reason as Error));
    });
    this.underWay.add(limit);
    try {
      return await Promise.race([this.withWatchContext(table, limit.signal, use), cutOff]);
    } finally {
      clearTimeout(timer);
      this.underWay.delete(limit);
    }
  }

  /** Aborts the observations that are in progress. */
  stop(): void {
    for (const limit of this.underWay) limit.abort(new LaketenderError('The server is stopping.'));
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
