import type { Table } from '@laketender/contracts';
import { LaketenderError, TableRoots, TableWatch, type Storage } from '@laketender/table-format';
import { Inject, Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { OPTIONS, type ApiOptions } from '../options.ts';

export type Watched = Pick<Table, 'path' | 'writer'>;

export interface Viewpoint {
  storage: Storage;
  /** Made when it is first asked for, so that a table that has not changed takes no room. */
  watch: () => TableWatch;
  signal: AbortSignal;
}

const BYTES_PER_WEIGHT = 200;

/** What this replica remembers of the tables, within a bound on memory. */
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

  /** Ends within the time limit, even if storage never answers. */
  async lookAt<T>(table: Watched, look: (from: Viewpoint) => Promise<T>): Promise<T> {
    const { lookLimitMs } = this.options.fleet;
    const limit = new AbortController();
    const tooLong = `${table.path} was not read within ${lookLimitMs / 1000} s (LAKETENDER_OBSERVE_LIMIT_SECONDS). The next look goes on from where this one stopped.`;
    const timer = setTimeout(() => limit.abort(new LaketenderError(tooLong)), lookLimitMs);
    const cutOff = new Promise<never>((_resolve, reject) => {
      limit.signal.addEventListener('abort', () => reject(limit.signal.reason as Error));
    });
    this.underWay.add(limit);
    try {
      return await Promise.race([this.withViewpoint(table, limit.signal, look), cutOff]);
    } finally {
      clearTimeout(timer);
      this.underWay.delete(limit);
    }
  }

  /** Ends the looks that are under way. */
  stop(): void {
    for (const limit of this.underWay) limit.abort(new LaketenderError('The server is stopping.'));
  }

  private async withViewpoint<T>(
    table: Watched,
    signal: AbortSignal,
    look: (from: Viewpoint) => Promise<T>,
  ): Promise<T> {
    // The roots are checked at every look, since both they and the links on the way can change.
    const storage = await this.roots.open(table.path);
    const key = keyOf({ ...table, path: storage.location });
    let used: TableWatch | undefined;
    const watch = (): TableWatch => {
      used ??= this.cache.get(key)?.watch ?? new TableWatch(storage, table.writer.timezone);
      if (!this.cache.has(key)) this.cache.set(key, { watch: used });
      return used;
    };
    try {
      return await look({ storage, watch, signal });
    } finally {
      // The cache weighs only a value that is new to it.
      if (used) this.cache.set(key, { watch: used });
    }
  }
}

function keyOf({ path, writer }: Watched): string {
  return `${writer.timezone ?? ''} ${path}`;
}
