import type { DiscoverySettings, Scan } from '@laketender/contracts/discoveries';
import type { DiscoveryRow } from '../rows/models.ts';
import { databaseNow } from '../sql/statements.ts';
import { storableJson } from '../text/storable.ts';
import { Repository, type PageRange } from './repository.ts';

/** The roots under which tables are discovered, and their scans. */
export class DiscoveryRepository extends Repository {
  find(name: string): Promise<DiscoveryRow | null> {
    return this.db.discovery.findUnique({ where: { name } });
  }

  /** Lists one page by name, or all. */
  list(range?: PageRange): Promise<DiscoveryRow[]> {
    return this.db.discovery.findMany({
      where: { name: { gt: range?.after } },
      orderBy: { name: 'asc' },
      take: range?.take,
    });
  }

  async save(name: string, settings: DiscoverySettings): Promise<void> {
    await this.db.discovery.upsert({
      where: { name },
      create: { name, settings, nextScanAt: await databaseNow(this.db) },
      update: { settings },
    });
  }

  async requestScan(name: string): Promise<void> {
    await this.db.discovery.updateMany({
      where: { name },
      data: { nextScanAt: await databaseNow(this.db), requests: { increment: 1 } },
    });
    this.announce('scan');
  }

  /** Stores a scan's result. If a scan was requested since the row was read, the discovery stays due. */
  async saveScan({ name, requests }: DiscoveryRow, scan: Scan, nextScanAt: Date): Promise<void> {
    await this.db.discovery.updateMany({ where: { name }, data: { lastScan: storableJson(scan) } });
    await this.db.discovery.updateMany({ where: { name, requests }, data: { nextScanAt } });
  }

  /** Returns whether the discovery existed. */
  async delete(name: string): Promise<boolean> {
    return (await this.db.discovery.deleteMany({ where: { name } })).count > 0;
  }
}
