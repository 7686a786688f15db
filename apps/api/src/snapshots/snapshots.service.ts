import { HOUR } from '@laketender/common/durations';
import type { Page } from '@laketender/contracts/paging';
import {
  pinSchema,
  type EventTime,
  type NewSnapshot,
  type Snapshot,
  type SnapshotQuery,
} from '@laketender/contracts/snapshots';
import type { Caller } from '@laketender/contracts/tokens';
import { relationNameSchema } from '@laketender/contracts/views';
import { whyNoJobs } from '@laketender/policy/holds';
import type { SnapshotRow } from '@laketender/store/models';
import { isUniqueViolation, toTableSettings } from '@laketender/store/rows';
import { NOW } from '@laketender/store/sql';
import { Store } from '@laketender/store/store';
import { UNPINNED_LIFETIME } from '@laketender/store/tasks/kinds';
import { ConflictException, ForbiddenException, Injectable, NotFoundException } from '@nestjs/common';
import { tablesOf, type Teams } from '../auth/teams.ts';
import { keyAfter, toPage } from '../http/paging.ts';
import { QueryPool, resultOf } from '../queries/query-pool.ts';
import { checkNameIsFree, nameTaken, tableNamed } from '../tables/names.ts';
import { Pins } from './pins.ts';

const WITH_TABLE = { include: { table: { select: { name: true } } } } as const;

export interface Taking extends Omit<NewSnapshot, 'keepHours'> {
  createdBy: string;
  expiresAt: Date | null;
  schedule?: string;
}

@Injectable()
export class SnapshotsService {
  constructor(
    private readonly store: Store,
    private readonly pool: QueryPool,
    private readonly pins: Pins,
  ) {}

  async create({ keepHours, ...snapshot }: NewSnapshot, caller: Caller): Promise<Snapshot> {
    await tableNamed(this.store, snapshot.table, caller);
    await this.checkMayCutBy(snapshot.table, snapshot.eventTime, caller);
    const expiresAt = keepHours === undefined ? null : new Date(Date.now() + keepHours * HOUR);
    return this.take({ ...snapshot, createdBy: caller.name, expiresAt });
  }

  /** Takes a snapshot. A query worker finds which savepoints it needs, and jobs then create them. */
  async take({ table: tableName, eventTime, ...columns }: Taking): Promise<Snapshot> {
    const { name, createdBy } = columns;
    await checkNameIsFree(this.store, name);
    const table = await tableNamed(this.store, tableName, {});
    const obstacle = whyNoJobs(toTableSettings(table), 'savepoint');
    if (obstacle !== undefined)
      throw new ConflictException(`A snapshot is pinned with savepoints. ${obstacle}`);

    const [tableId, owner] = [table.id, `snapshots of ${createdBy}`];
    const { pin, savepoints } = resultOf(
      await this.pool.run({ order: { kind: 'snapshot', tableId, eventTime }, owner }),
      'snapshot',
    );
    await this.pins
      .inTurn(tableId, (tx) => tx.snapshot.create({ data: { ...columns, tableId, pin, savepoints } }))
      .catch((error: unknown) => {
        throw isUniqueViolation(error) ? nameTaken('snapshot', name) : error;
      });
    const { snapshot } = this.store.db;
    try {
      await this.pins.hold(table, savepoints, createdBy);
      // Check that the snapshot is readable, since a clean may have run between the plan and the savepoints.
      const principal = { role: 'admin', token: null } as const;
      const order = {
        kind: 'sql',
        sql: 'FROM pinned LIMIT 0',
        maxRows: 1,
        principal,
        standIn: { name: 'pinned', tableId, pin },
      } as const;
      resultOf(await this.pool.run({ order, owner }), 'sql');
      return toSnapshot(await snapshot.update({ where: { name }, data: { isPinned: true }, ...WITH_TABLE }));
    } catch (error) {
      await snapshot.deleteMany({ where: { name, isPinned: false } });
      throw error;
    } finally {
      this.store.announce('snapshot-expiry');
    }
  }

  /**
   * Only an admin may cut a snapshot by a masked column, since the boundaries would reveal the column's
   * values.
   */
  async checkMayCutBy(
    table: string,
    eventTime: Pick<EventTime, 'column'> | undefined,
    { role }: Pick<Caller, 'role'>,
  ): Promise<void> {
    if (!eventTime || role === 'admin') return;
    const { id } = await tableNamed(this.store, table, {});
    if (await this.store.masks.hides(id, eventTime.column))
      throw new ForbiddenException(
        `The column ${eventTime.column} is masked, or its table is derived from one that is, so only an admin can cut by it.`,
      );
  }

  async list({ table, cursor, limit }: SnapshotQuery, caller: Teams): Promise<Page<Snapshot>> {
    const where = {
      isPinned: true,
      table: { name: table, ...tablesOf(caller) },
      name: { gt: keyAfter(cursor, relationNameSchema) },
    };
    const rows = await this.store.db.snapshot.findMany({
      where,
      orderBy: { name: 'asc' },
      take: limit + 1,
      ...WITH_TABLE,
    });
    return toPage(rows.map(toSnapshot), limit, ({ name }) => name);
  }

  async get(name: string): Promise<Snapshot> {
    return toSnapshot(await this.rowOf(name));
  }

  async rowOf(name: string): Promise<SnapshotRow & { table: { name: string } }> {
    const row = await this.store.db.snapshot.findFirst({ where: { name, isPinned: true }, ...WITH_TABLE });
    if (!row) throw new NotFoundException(`No snapshot is named "${name}".`);
    return row;
  }

  /** Deletes a snapshot. Its savepoints are deleted later, unless another snapshot needs them. */
  async remove(name: string): Promise<void> {
    await this.rowOf(name);
    await this.store.db.snapshot.deleteMany({ where: { name } });
    this.store.announce('snapshot-expiry');
  }

  /**
   * Deletes expired snapshots and returns their names. Also deletes unfinished snapshots left by a replica
   * that died while pinning them.
   */
  async expire(): Promise<string[]> {
    const rows = await this.store.db.$queryRaw<{ name: string; isPinned: boolean }[]>`
      DELETE FROM snapshots
      WHERE CASE WHEN "isPinned" THEN "expiresAt" ELSE "createdAt" + ${UNPINNED_LIFETIME} END <= ${NOW}
      RETURNING name, "isPinned"`;
    return rows.filter(({ isPinned }) => isPinned).map(({ name }) => name);
  }
}

function toSnapshot(row: SnapshotRow & { table: { name: string } }): Snapshot {
  const { name, savepoints, schedule, createdBy } = row;
  const { point, cut } = pinSchema.parse(row.pin);
  return {
    name,
    table: row.table.name,
    instant: point.time,
    eventTime: cut ? { column: cut.column, before: cut.before, unit: cut.unit } : null,
    savepoints,
    schedule,
    createdBy,
    createdAt: row.createdAt.toISOString(),
    expiresAt: row.expiresAt?.toISOString() ?? null,
  };
}
