import type { TableRow } from '../rows/models.ts';
import { Repository } from './repository.ts';

const SERVICES = ['savepoint', 'savepoint-deletion'];

export interface PinKey {
  tableId: string;
  instant: string;
}

interface ReleasedPin {
  table: Pick<TableRow, 'id' | 'pool' | 'lock' | 'writer' | 'paused'>;
  /** When the next job to delete its savepoint is due. */
  releaseAt: Date;
}

/**
 * The savepoints that may have been made for snapshots. Each is deleted after the last snapshot that needs
 * it.
 */
export class SnapshotPinRepository extends Repository {
  /**
   * Locks a table's row until the transaction ends. Every later `beginRelease` sees a snapshot stored under
   * this lock.
   */
  async lockTable(tableId: string): Promise<void> {
    await this.db.$executeRaw`SELECT FROM tables WHERE id = ${tableId}::uuid FOR NO KEY UPDATE`;
  }

  async add(tableId: string, instants: string[]): Promise<void> {
    await this.db.snapshotPin.createMany({
      data: instants.map((instant) => ({ tableId, instant })),
      skipDuplicates: true,
    });
  }

  async isReleasingAny(tableId: string, instants: string[]): Promise<boolean> {
    const where = { tableId, instant: { in: instants }, releaseAt: { not: null } };
    return (await this.db.snapshotPin.count({ where })) > 0;
  }

  /** The pins that no snapshot needs, on tables that have no unfinished job for a savepoint. */
  unused(): Promise<PinKey[]> {
    return this.db.$queryRaw`
      SELECT "tableId", instant FROM snapshot_pins pin
      WHERE ("releaseAt" IS NOT NULL OR NOT EXISTS (
          SELECT FROM snapshots WHERE "tableId" = pin."tableId" AND pin.instant = ANY (savepoints)))
        AND NOT EXISTS (
          SELECT FROM jobs WHERE "tableId" = pin."tableId" AND service = ANY (${SERVICES}::text[]) AND state IN ('queued', 'running'))`;
  }

  /**
   * Marks a pin as on its way out from `now`, unless it already is. Call it in a transaction. Returns null if
   * the pin is gone, a snapshot needs it, or `canDelete` says no.
   */
  async beginRelease(
    key: PinKey,
    now: Date,
    canDelete: (table: ReleasedPin['table']) => boolean,
  ): Promise<ReleasedPin | null> {
    const { tableId, instant } = key;
    await this.lockTable(tableId);
    const pin = await this.db.snapshotPin.findUnique({
      where: { tableId_instant: key },
      include: { table: { select: { id: true, pool: true, lock: true, writer: true, paused: true } } },
    });
    if (!pin) return null;
    const { table, releaseAt } = pin;
    if (releaseAt) return { table, releaseAt };
    const isNeeded = (await this.db.snapshot.count({ where: { tableId, savepoints: { has: instant } } })) > 0;
    if (isNeeded || !canDelete(table)) return null;
    await this.setReleaseTime(key, now);
    return { table, releaseAt: now };
  }

  async setReleaseTime(key: PinKey, releaseAt: Date): Promise<void> {
    await this.db.snapshotPin.update({ where: { tableId_instant: key }, data: { releaseAt } });
  }

  async delete({ tableId, instant }: PinKey): Promise<void> {
    await this.db.snapshotPin.deleteMany({ where: { tableId, instant } });
  }
}
