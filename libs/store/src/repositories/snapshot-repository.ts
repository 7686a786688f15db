import type { SnapshotRow } from '../rows/models.ts';
import { NOW } from '../sql/statements.ts';
import { tablesOf, type TeamScope } from '../sql/visibility.ts';
import { UNPINNED_LIFETIME } from '../tasks/kinds.ts';
import { Repository, type PageRange } from './repository.ts';
import { SnapshotPinRepository } from './snapshot-pin-repository.ts';

const WITH_TABLE_NAME = { include: { table: { select: { name: true } } } } as const;

export type DetailedSnapshot = SnapshotRow & { table: { name: string } };

type SnapshotReservation = Pick<
  SnapshotRow,
  'name' | 'tableId' | 'savepoints' | 'createdBy' | 'expiresAt'
> & { pin: object; schedule?: string };

/** Snapshot views. Until its savepoints are made, a snapshot only reserves its name. */
export class SnapshotRepository extends Repository {
  private readonly pins = new SnapshotPinRepository(this.db, this.announce);

  /**
   * Stores a snapshot that is not pinned yet. Call it in a transaction. Returns false if the name is taken.
   */
  async reserve(data: SnapshotReservation): Promise<boolean> {
    await this.pins.lockTable(data.tableId);
    return (await this.db.snapshot.createMany({ data, skipDuplicates: true })).count > 0;
  }

  async markPinned(name: string): Promise<DetailedSnapshot> {
    const row = await this.db.snapshot.update({
      where: { name },
      data: { isPinned: true },
      ...WITH_TABLE_NAME,
    });
    this.announce('snapshot-expiry');
    return row;
  }

  async cancelReservation(name: string): Promise<void> {
    await this.db.snapshot.deleteMany({ where: { name, isPinned: false } });
    this.announce('snapshot-expiry');
  }

  findPinned(name: string): Promise<DetailedSnapshot | null> {
    return this.db.snapshot.findFirst({ where: { name, isPinned: true }, ...WITH_TABLE_NAME });
  }

  /** Lists the teams' pinned snapshots by name, of one table or of all. */
  list(
    tableName: string | undefined,
    teams: TeamScope,
    { after, take }: PageRange,
  ): Promise<DetailedSnapshot[]> {
    const where = { isPinned: true, table: { name: tableName, ...tablesOf(teams) }, name: { gt: after } };
    return this.db.snapshot.findMany({ where, orderBy: { name: 'asc' }, take, ...WITH_TABLE_NAME });
  }

  /** A snapshot, pinned or not, that needs this savepoint. */
  anyNeeding(tableId: string, instant: string): Promise<Pick<SnapshotRow, 'name'> | null> {
    return this.db.snapshot.findFirst({
      where: { tableId, savepoints: { has: instant } },
      select: { name: true },
    });
  }

  async delete(name: string): Promise<void> {
    await this.db.snapshot.deleteMany({ where: { name } });
    this.announce('snapshot-expiry');
  }

  /**
   * Deletes expired snapshots and returns their names. Also deletes the reservations of replicas that died.
   */
  async deleteExpired(): Promise<string[]> {
    const rows = await this.db.$queryRaw<{ name: string; isPinned: boolean }[]>`
      DELETE FROM snapshots
      WHERE CASE WHEN "isPinned" THEN "expiresAt" ELSE "createdAt" + ${UNPINNED_LIFETIME} END <= ${NOW}
      RETURNING name, "isPinned"`;
    return rows.filter(({ isPinned }) => isPinned).map(({ name }) => name);
  }
}
