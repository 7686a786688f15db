import type { MetastoreRow } from '../rows/models.ts';
import { CatalogSyncRepository } from './catalog-sync-repository.ts';
import { Repository, type PageRange } from './repository.ts';

/** Hive metastores and Glue catalogs. Their settings are passed in and out encrypted. */
export class MetastoreRepository extends Repository {
  private readonly catalogSyncs = new CatalogSyncRepository(this.db, this.announce);

  find(name: string): Promise<MetastoreRow | null> {
    return this.db.metastore.findUnique({ where: { name } });
  }

  list(range: PageRange): Promise<MetastoreRow[]> {
    return this.db.metastore.findMany({
      where: { name: { gt: range.after } },
      orderBy: { name: 'asc' },
      take: range.take,
    });
  }

  async save({ name, settings }: MetastoreRow): Promise<void> {
    await this.db.metastore.upsert({ where: { name }, create: { name, settings }, update: { settings } });
  }

  /** Also ends the syncs to it. Returns whether the metastore existed. */
  async delete(name: string): Promise<boolean> {
    const { count } = await this.catalogSyncs.resolvingAlerts(() =>
      this.db.metastore.deleteMany({ where: { name } }),
    );
    return count > 0;
  }
}
