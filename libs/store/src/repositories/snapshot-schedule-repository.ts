import type { ScheduleSettings } from '@laketender/contracts/snapshots';
import type { SnapshotScheduleRow, TableRow } from '../rows/models.ts';
import { databaseNow } from '../sql/statements.ts';
import { tablesOf, type TeamScope } from '../sql/visibility.ts';
import { Repository, type PageRange } from './repository.ts';
import { ScheduleRepository } from './schedule-repository.ts';

const WITH_TABLE_NAME = { include: { table: { select: { name: true } } } } as const;

export type DetailedSnapshotSchedule = SnapshotScheduleRow & { table: { name: string } };

/** The schedules on which snapshots are taken. */
export class SnapshotScheduleRepository extends Repository {
  private readonly schedules = new ScheduleRepository(this.db, this.announce);

  find(name: string): Promise<(SnapshotScheduleRow & { table: Pick<TableRow, 'owner'> }) | null> {
    return this.db.snapshotSchedule.findUnique({
      where: { name },
      include: { table: { select: { owner: true } } },
    });
  }

  list(teams: TeamScope, { after, take }: PageRange): Promise<DetailedSnapshotSchedule[]> {
    return this.db.snapshotSchedule.findMany({
      where: { name: { gt: after }, table: tablesOf(teams) },
      orderBy: { name: 'asc' },
      take,
      ...WITH_TABLE_NAME,
    });
  }

  /** The first schedules that are due, the longest due first. */
  async due(take: number): Promise<DetailedSnapshotSchedule[]> {
    return this.db.snapshotSchedule.findMany({
      where: { nextAt: { lte: await databaseNow(this.db) } },
      orderBy: { nextAt: 'asc' },
      take,
      ...WITH_TABLE_NAME,
    });
  }

  /** Creates or replaces a schedule, and clears its error. */
  async save({
    name,
    ...columns
  }: Omit<SnapshotScheduleRow, 'settings' | 'lastError'> & {
    settings: ScheduleSettings;
  }): Promise<DetailedSnapshotSchedule> {
    const data = { ...columns, lastError: null };
    const row = await this.db.snapshotSchedule.upsert({
      where: { name },
      create: { name, ...data },
      update: data,
      ...WITH_TABLE_NAME,
    });
    this.announce('snapshot-schedules');
    await this.schedules.requestEvent(row.tableId);
    return row;
  }

  /**
   * Records an attempt at a schedule's snapshot, unless the schedule has moved to another boundary since it
   * was read.
   */
  async recordAttempt(
    row: SnapshotScheduleRow,
    next: { nextAt: Date; nextBoundary?: Date },
    lastError: string | null,
  ): Promise<void> {
    const { name, nextBoundary, tableId } = row;
    await this.db.snapshotSchedule.updateMany({
      where: { name, nextBoundary },
      data: { ...next, lastError },
    });
    if ((lastError === null) !== (row.lastError === null)) await this.schedules.requestEvent(tableId);
  }

  async delete({ name, tableId }: SnapshotScheduleRow): Promise<void> {
    await this.db.snapshotSchedule.deleteMany({ where: { name } });
    await this.schedules.requestEvent(tableId);
  }
}
