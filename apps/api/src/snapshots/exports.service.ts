import type { Page, PageQuery } from '@laketender/contracts/paging';
import { newExportSchema, pinSchema, type Export, type NewExport } from '@laketender/contracts/snapshots';
import { openStorage } from '@laketender/storage/open-storage';
import type { QueryRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import { ConflictException, Injectable } from '@nestjs/common';
import { z } from 'zod';
import type { Teams } from '../auth/teams.ts';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { QueryPool } from '../queries/query-pool.ts';
import { parentsOf } from '../tables/new-tables.ts';
import { TablesService } from '../tables/tables.service.ts';
import { SnapshotsService } from './snapshots.service.ts';

@Injectable()
export class ExportsService {
  constructor(
    private readonly store: Store,
    private readonly tables: TablesService,
    private readonly pool: QueryPool,
    private readonly snapshots: SnapshotsService,
  ) {}

  async start(name: string, { path: location, format }: NewExport, caller: Teams): Promise<Export> {
    const { tableId, pin } = await this.snapshots.rowOf(name);
    const path = await this.tables.placeFor(location, caller);
    await this.checkIsFree(path);
    if (format === 'hudi')
      await this.store.masks.recordLineage(path, { reads: [], readsAll: true, sources: [{ tableId }] });
    const order = { kind: 'export', tableId, name, pin: pinSchema.parse(pin), path, format } as const;
    const id = await this.pool.submit({ order, owner: 'exports', list: await this.listOf(name) });
    return toExport(await this.store.queries.get(id));
  }

  async list(name: string, { cursor, limit }: PageQuery): Promise<Page<Export>> {
    const rows = await this.store.queries.list(
      await this.listOf(name),
      pageRangeOf({ cursor, limit }, z.uuid()),
    );
    return toPage(rows.map(toExport), limit, ({ id }) => id);
  }

  /**
   * Returns the key under which a snapshot's exports are listed. It includes the creation time, since a later
   * snapshot can have the same name.
   */
  private async listOf(name: string): Promise<string> {
    return `exports ${(await this.snapshots.rowOf(name)).createdAt.getTime()} ${name}`;
  }

  /**
   * Refuses a folder that is not empty, or that is inside a table, where the exported files could be mistaken
   * for the table's own.
   */
  private async checkIsFree(path: string): Promise<void> {
    const [table] = await this.store.tablePaths.tablesAt(parentsOf(path), undefined);
    if (table) throw new ConflictException(`${path} is inside the table "${table.name}".`);
    if ((await openStorage(path).listNames('')).length > 0)
      throw new ConflictException(`${path} is not empty. An export needs a folder of its own.`);
  }
}

function toExport({ id, order, state, rows, error, createdAt }: QueryRow): Export {
  return {
    id,
    ...z.object(newExportSchema.shape).parse(order),
    state,
    rows,
    error,
    createdAt: createdAt.toISOString(),
  };
}
