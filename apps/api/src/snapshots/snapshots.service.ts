import { HOUR } from '@laketender/common/durations';
import type { Page } from '@laketender/contracts/paging';
import type { QueryResult } from '@laketender/contracts/query-work';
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
import type { DetailedSnapshot } from '@laketender/store/repositories/snapshot-repository';
import { toTableSettings } from '@laketender/store/rows/conversions';
import { Store } from '@laketender/store/store';
import { ConflictException, ForbiddenException, Injectable, NotFoundException } from '@nestjs/common';
import type { Teams } from '../auth/teams.ts';
import { Renames } from '../contents/renames.ts';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { QueryPool, resultOf } from '../queries/query-pool.ts';
import { checkNameIsFree, nameTaken, tableNamed } from '../tables/names.ts';
import { Pins } from './pins.ts';

export interface SnapshotRequest extends Omit<NewSnapshot, 'keepHours'> {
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
    private readonly renames: Renames,
  ) {}

  async create({ keepHours, ...snapshot }: NewSnapshot, caller: Caller): Promise<Snapshot> {
    await tableNamed(this.store, snapshot.table, caller);
    const expiresAt = keepHours === undefined ? null : new Date(Date.now() + keepHours * HOUR);
    return this.take({ ...snapshot, createdBy: caller.name, expiresAt }, caller);
  }

  /** Takes a snapshot. A query worker finds which savepoints it needs, and jobs then create them. */
  async take(
    { table: tableName, eventTime, ...columns }: SnapshotRequest,
    cutter: Pick<Caller, 'role'>,
  ): Promise<Snapshot> {
    const { name, createdBy } = columns;
    const table = await tableNamed(this.store, tableName, {});
    await this.checkMayCutBy(table.id, eventTime, cutter);
    await checkNameIsFree(this.store, name);
    const obstacle = whyNoJobs(toTableSettings(table), 'savepoint');
    if (obstacle !== undefined)
      throw new ConflictException(`A snapshot is pinned with savepoints. ${obstacle}`);

    const tableId = table.id;
    const owner = `snapshots of ${createdBy}`;
    const { pin, savepoints } = await this.plan(tableId, eventTime, owner, cutter);
    const reservation = { ...columns, tableId, pin, savepoints };
    if (!(await this.store.transaction((tx) => tx.snapshots.reserve(reservation))))
      throw nameTaken('snapshot', name);
    try {
      await this.pins.create(table, savepoints, createdBy);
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
      return toSnapshot(await this.store.snapshots.markPinned(name));
    } catch (error) {
      await this.store.snapshots.cancelReservation(name);
      throw error;
    }
  }

  /**
   * Has a worker plan a snapshot. The cut is checked again afterwards, even if the plan fails and its error can
   * quote a value: a masked column may have taken the cut column's name since the caller's check.
   */
  async plan(
    tableId: string,
    eventTime: EventTime | undefined,
    owner: string,
    cutter: Pick<Caller, 'role'>,
  ): Promise<Extract<QueryResult, { kind: 'snapshot' }>> {
    const outcome = await this.pool.run({ order: { kind: 'snapshot', tableId, eventTime }, owner });
    await this.checkMayCutBy(tableId, eventTime, cutter);
    return resultOf(outcome, 'snapshot');
  }

  /**
   * Only an admin may cut a snapshot by a masked column, since the boundaries would reveal the column's
   * values.
   */
  async checkMayCutBy(
    tableId: string,
    eventTime: Pick<EventTime, 'column'> | undefined,
    { role }: Pick<Caller, 'role'>,
  ): Promise<void> {
    if (!eventTime || role === 'admin') return;
    await this.renames.recordIfMasked(tableId);
    if (await this.store.masks.hides(tableId, eventTime.column))
      throw new ForbiddenException(
        `The column ${eventTime.column} is masked, or its table is derived from one that is, so only an admin can cut by it.`,
      );
  }

  async list({ table, cursor, limit }: SnapshotQuery, caller: Teams): Promise<Page<Snapshot>> {
    const rows = await this.store.snapshots.list(
      table,
      caller.teams,
      pageRangeOf({ cursor, limit }, relationNameSchema),
    );
    return toPage(rows.map(toSnapshot), limit, ({ name }) => name);
  }

  async get(name: string): Promise<Snapshot> {
    return toSnapshot(await this.rowOf(name));
  }

  async rowOf(name: string): Promise<DetailedSnapshot> {
    const row = await this.store.snapshots.findPinned(name);
    if (!row) throw new NotFoundException(`No snapshot is named "${name}".`);
    return row;
  }

  /** Deletes a snapshot. Its savepoints are deleted later, unless another snapshot needs them. */
  async remove(name: string): Promise<void> {
    await this.rowOf(name);
    await this.store.snapshots.delete(name);
  }
}

function toSnapshot(row: DetailedSnapshot): Snapshot {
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
