import { unlessAborted } from '@laketender/common/abort';
import { LaketenderError, messageOf } from '@laketender/common/errors';
import { newExportSchema } from '@laketender/contracts/snapshots';
import { syncTable } from '@laketender/metastores/sync/sync-table';
import { TableRoots } from '@laketender/security/table-roots';
import type { CatalogSyncDetails } from '@laketender/store/repositories/catalog-sync-repository';
import { Store } from '@laketender/store/store';
import { endOf, SHORT_LEASE_MS, type Task } from '@laketender/store/tasks/task';
import { withoutSecrets } from '@laketender/store/text/redaction';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { z } from 'zod';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { resolveCatalogLocation } from './catalog-location.ts';
import { MetastoresService } from './metastores.service.ts';

/** Few at once, so that a fleet's syncs do not crowd a catalog's other users out. */
const SYNC_SLOTS = 4;

const exportPathSchema = z.object({ path: newExportSchema.shape.path });

/** Syncs each table's entries when they are due. It runs apart from the work that it follows, and so fails none. */
@Injectable()
export class CatalogSyncer implements OnModuleInit {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
    private readonly metastores: MetastoresService,
    private readonly tasks: BackgroundTasks,
  ) {}

  onModuleInit(): void {
    this.tasks.add({
      kind: 'catalog-sync',
      slots: SYNC_SLOTS,
      leaseMs: SHORT_LEASE_MS,
      run: (task) => this.run(task),
    });
  }

  private async run(task: Task): Promise<void> {
    const { catalogSyncs } = this.store;
    const row = await catalogSyncs.detailsOf(task.subject);
    if (!row) return;
    const ended = endOf(task);
    const startedAt = performance.now();
    await unlessAborted(this.sync(row), ended).then(
      (instant) => catalogSyncs.succeed(row, instant, performance.now() - startedAt),
      (error: unknown) =>
        ended.aborted ? undefined : catalogSyncs.fail(row, withoutSecrets(messageOf(error))),
    );
  }

  private async sync(row: CatalogSyncDetails): Promise<string | null> {
    const storage = await this.roots.open(row.table?.path ?? exportPathSchema.parse(row.export?.order).path);
    const isOwn = (location: string): Promise<boolean> =>
      resolveCatalogLocation(this.roots, location).then(
        (path) => path === storage.location,
        (error: unknown) => (error instanceof LaketenderError ? false : Promise.reject(error as Error)),
      );
    const metastore = await this.metastores.open(row.metastoreName);
    try {
      return await syncTable(metastore, {
        storage,
        database: row.database,
        table: row.name,
        creates: row.creates,
        isOwn,
      });
    } finally {
      metastore.close();
    }
  }
}
