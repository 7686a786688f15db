import type { Page, PageQuery } from '@laketender/contracts/paging';
import { newExportSchema, pinSchema, type Export, type NewExport } from '@laketender/contracts/snapshots';
import type { Caller } from '@laketender/contracts/tokens';
import { openStorage } from '@laketender/storage/open-storage';
import type { QueryRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import { ConflictException, Injectable } from '@nestjs/common';
import { z } from 'zod';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { CatalogSyncsService, toCatalogSync } from '../metastores/catalog-syncs.service.ts';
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
    private readonly syncs: CatalogSyncsService,
  ) {}

  async start(name: string, { path: location, format, catalog }: NewExport, caller: Caller): Promise<Export> {
    const { tableId, pin } = await this.snapshots.rowOf(name);
    const path = await this.tables.placeFor(location, caller);
    await this.checkIsFree(path);
    await this.syncs.check(catalog, caller);
    if (format === 'hudi')
      await this.store.masks.recordLineage(path, { reads: [], readsAll: true, sources: [{ tableId }] });
    const order = { kind: 'export', tableId, name, pin: pinSchema.parse(pin), path, format } as const;
    const id = await this.pool.submit({ order, owner: 'exports', list: await this.listOf(name), catalog });
    const [started] = await this.toExports([await this.store.queries.get(id)], caller);
    return started!;
  }

  async list(name: string, { cursor, limit }: PageQuery, caller: Caller): Promise<Page<Export>> {
    const rows = await this.store.queries.list(
      await this.listOf(name),
      pageRangeOf({ cursor, limit }, z.uuid()),
    );
    return toPage(await this.toExports(rows, caller), limit, ({ id }) => id);
  }

  private async toExports(rows: QueryRow[], caller: Caller): Promise<Export[]> {
    const syncs = await this.store.catalogSyncs.ofExports(rows.map(({ id }) => id));
    return rows.map((row) => {
      const sync = syncs.find(({ exportId }) => exportId === row.id);
      return { ...toExport(row), catalog: sync ? toCatalogSync(sync, caller) : null };
    });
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

function toExport({ id, order, state, rows, error, createdAt }: QueryRow): Omit<Export, 'catalog'> {
  return {
    id,
    ...z.object(newExportSchema.shape).parse(order),
    state,
    rows,
    error,
    createdAt: createdAt.toISOString(),
  };
}
