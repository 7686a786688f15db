import { writerSchema } from '@laketender/contracts/writers';
import { Watches, type WatchContext } from '@laketender/observer/watches';
import type { TableView, TimelineView } from '@laketender/services/table-watch/table-watch';
import { Store } from '@laketender/store/store';
import { openTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import { Injectable } from '@nestjs/common';
import { noSuchTable } from '../http/no-such-table.ts';
import { Shutdown } from '../lifecycle/shutdown.ts';

/**
 * Reads a registered table from storage for a request, through this process's cache and within the time limit
 * of an observation.
 */
@Injectable()
export class TableReader {
  constructor(
    private readonly store: Store,
    private readonly watches: Watches,
    private readonly shutdown: Shutdown,
  ) {}

  withTable<T>(id: string, read: (table: HudiTable) => T | Promise<T>): Promise<T> {
    return this.withWatch(id, async ({ storage }) => read(await openTable(storage, { forHudi: true })));
  }

  withTimeline<T>(id: string, read: (view: TimelineView) => T | Promise<T>): Promise<T> {
    return this.withWatch(id, async ({ watch, signal }) => read(await watch().observeTimeline(signal)));
  }

  withFiles<T>(id: string, read: (view: TableView) => T | Promise<T>): Promise<T> {
    return this.withWatch(id, async ({ watch, signal }) => read(await watch().observe(signal)));
  }

  private async withWatch<T>(id: string, use: (from: WatchContext) => Promise<T>): Promise<T> {
    const row = await this.store.tables.find({ id });
    if (!row) throw noSuchTable(id);
    return this.watches.withWatch(
      { path: row.path, writer: writerSchema.parse(row.writer) },
      use,
      this.shutdown.signal,
    );
  }
}
