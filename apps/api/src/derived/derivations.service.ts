import type {
  Derived,
  DerivedKind,
  PipelineChange,
  ProjectionChange,
  Refresh,
} from '@laketender/contracts/derived';
import type { Sketch } from '@laketender/contracts/derived-work';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import { tableNameSchema } from '@laketender/contracts/tables';
import type { Caller } from '@laketender/contracts/tokens';
import { Prisma } from '@laketender/store/models';
import { holdOf } from '@laketender/store/repositories/derivation-repository';
import { Store } from '@laketender/store/store';
import { ConflictException, ForbiddenException, Injectable, NotFoundException } from '@nestjs/common';
import { z } from 'zod';
import { derivationsOf } from '../auth/teams.ts';
import { keyAfter, toPage } from '../http/paging.ts';
import { holdsWithin } from '../http/waiting.ts';
import { JobsService } from '../jobs/jobs.service.ts';
import { checkNameIsFree } from '../tables/names.ts';
import { TablesService } from '../tables/tables.service.ts';
import { DerivedTables, type Placement } from './derived-tables.ts';
import { Designer, type DerivedDefinition } from './designer.ts';
import { Downstream } from './downstream.ts';
import { StepGraph } from './graph.ts';
import {
  toDerived,
  toRefresh,
  WITH_DETAILS,
  type DetailedDerivation,
  type Visibility,
} from './to-derived.ts';

const MAX_DERIVED_TABLES = 2000;
/** A refresh that is told to stop ends within this time. */
const STOP_WAIT_MS = 15_000;

type Settings = Pick<
  Prisma.DerivationUncheckedCreateInput,
  'paused' | 'gated' | 'liftsMasks' | 'maxStalenessSeconds'
>;
export type Shown = [row: DetailedDerivation, derived: Derived];

/**
 * Manages both projections and pipeline steps, which share nearly all their behaviour. Each is addressed by
 * its id or its name.
 */
@Injectable()
export class DerivationsService {
  constructor(
    private readonly store: Store,
    private readonly designer: Designer,
    private readonly downstream: Downstream,
    private readonly derivedTables: DerivedTables,
    private readonly tables: TablesService,
    private readonly jobs: JobsService,
  ) {}

  async create(
    sketch: Sketch,
    placement: Partial<Placement>,
    settings: Settings,
    caller: Caller,
  ): Promise<Shown> {
    const { db } = this.store;
    const { kind, name } = sketch;
    if (settings.liftsMasks && caller.role !== 'admin') throw onlyAdmins('lift masks');
    await checkNameIsFree(this.store, name);
    if ((await db.derivation.count()) >= MAX_DERIVED_TABLES)
      throw new ConflictException(`There can be ${MAX_DERIVED_TABLES} projections and steps.`);
    const blueprint = await this.designer.design(sketch, caller);
    await this.downstream.checkReads(sketch, blueprint.columns, caller);
    const path = placement.path ?? (await this.derivedTables.folderFor(name, blueprint));
    const tableId = await this.derivedTables.create(name, blueprint, { ...placement, path }, caller);
    const sources = { createMany: { data: blueprint.sourceRows } };
    const author = { createdBy: caller.name, teams: caller.teams };
    const row = await db.derivation.create({
      data: { ...blueprint.columns, ...settings, ...author, kind, tableId, sources },
    });
    await this.holdSources(row, blueprint);
    return this.get(kind, row.id, caller);
  }

  async list(kind: DerivedKind, { cursor, limit }: PageQuery, caller: Caller): Promise<Page<Shown>> {
    const where = {
      kind,
      table: { name: { gt: keyAfter(cursor, tableNameSchema) } },
      AND: derivationsOf(caller),
    };
    const rows = await this.store.db.derivation.findMany({
      where,
      orderBy: { table: { name: 'asc' } },
      take: limit + 1,
      ...WITH_DETAILS,
    });
    const visibilityOf = await this.visibilityFor(caller);
    const shown: Shown[] = [];
    for (const row of rows) shown.push([row, toDerived(row, await visibilityOf(row))]);
    return toPage(shown, limit, ([, { name }]) => name);
  }

  async get(kind: DerivedKind, id: string, caller: Caller): Promise<Shown> {
    const row = await this.row(kind, id);
    return [row, toDerived(row, await (await this.visibilityFor(caller))(row))];
  }

  async refreshes(
    kind: DerivedKind,
    id: string,
    { cursor, limit }: PageQuery,
    caller: Caller,
  ): Promise<Page<Refresh>> {
    const row = await this.row(kind, id);
    const where = { derivationId: row.id, id: { lt: keyAfter(cursor, z.uuid()) } };
    const rows = await this.store.db.refresh.findMany({ where, orderBy: { id: 'desc' }, take: limit + 1 });
    const visibility = await (await this.visibilityFor(caller))(row);
    return toPage(
      rows.map((each) => toRefresh(each, visibility)),
      limit,
      (each) => each.id,
    );
  }

  /**
   * Changes a step or projection. Its next refresh no longer waits for the backoff from an earlier failure.
   */
  async change(
    kind: DerivedKind,
    id: string,
    { sql, ...settings }: PipelineChange & ProjectionChange,
    caller: Caller,
  ): Promise<Shown> {
    const row = await this.row(kind, id);
    const isEdited = sql !== undefined && sql !== row.sql;
    if ((settings.liftsMasks ?? row.liftsMasks) !== row.liftsMasks && caller.role !== 'admin')
      throw onlyAdmins('lift masks');
    if (isEdited) {
      await this.checkMayUndo(row, caller, 'edit');
      const sketch = { kind, name: row.table.name, sql, key: row.key, partitionBy: [] };
      const blueprint = await this.designer.design(sketch, caller, row.tableId);
      checkNoCycle(row, blueprint, await this.store.db.derivation.findMany({ include: { sources: true } }));
      await this.downstream.checkReads(sketch, blueprint.columns, caller);
      await this.downstream.checkEdit(row, blueprint, caller);
      await this.edit(row, blueprint);
    }
    const regated = settings.gated === undefined || settings.gated === row.gated ? {} : { gateFailure: null };
    const teams = sql === undefined ? undefined : (caller.teams ?? Prisma.DbNull);
    await this.store.db.derivation.updateMany({
      where: { id: row.id },
      data: { ...settings, ...regated, teams, notBefore: null, released: null },
    });
    await this.store.schedules.requestEvent(row.tableId);
    this.store.announce('refresh-order');
    return this.get(kind, row.id, caller);
  }

  async refresh(kind: DerivedKind, id: string, isFull: boolean): Promise<void> {
    const row = await this.row(kind, id);
    if (row.paused) throw new ConflictException(`${row.table.name} is paused. Resume it first.`);
    await this.store.derivations.ask([row.id], isFull);
    await this.store.db.derivation.updateMany({ where: { id: row.id }, data: { notBefore: null } });
    this.store.announce('refresh-order');
  }

  /** Deleting a projection also deletes its table. Deleting a step leaves its table as an ordinary one. */
  async remove(kind: DerivedKind, id: string, caller: Caller): Promise<void> {
    const row = await this.row(kind, id);
    if (kind === 'pipeline') await this.checkMayUndo(row, caller, 'delete');
    else
      await Promise.all([
        this.tables.checkUnneeded(row.tableId, caller),
        this.derivedTables.checkErasable(row.table.path, caller),
      ]);
    await this.stop(row);
    if (kind === 'pipeline' && !row.liftsMasks) await this.store.masks.remember(row.table.path, row);
    else await this.store.masks.forget(row.table.path);
    await this.store.transaction(async ({ db, schedules }) => {
      await db.derivation.deleteMany({ where: { id: row.id } });
      await db.consumer.deleteMany({ where: { name: holdOf(row) } });
      if (kind === 'projection') await this.tables.drop(row.tableId, row.table.name, db);
      const ids = [row.tableId, ...row.sources.map(({ tableId }) => tableId)];
      await schedules.requestDecision(...ids);
      await schedules.requestEvent(...ids);
    });
    if (kind === 'projection') await this.derivedTables.erase(row.table.path);
  }

  /** Returns a function that works out what the caller may be told about each derived table. */
  private async visibilityFor({ role }: Caller): Promise<(row: DetailedDerivation) => Promise<Visibility>> {
    const [now, servedPools] = [await this.store.now(), await this.jobs.servedPools()];
    const hasMasks = (await this.store.db.masking.count()) > 0;
    return async ({ tableId }) => {
      const masked = hasMasks ? await this.store.masks.maskedColumnIn(tableId) : null;
      const hidesErrors = hasMasks && role !== 'admin' && (await this.store.masks.hasSecrets(tableId));
      return { now, servedPools, masked, hidesErrors };
    };
  }

  private async row(kind: DerivedKind, id: string): Promise<DetailedDerivation> {
    const OR = [{ table: { name: id } }, ...(z.uuid().safeParse(id).success ? [{ id }] : [])];
    const row = await this.store.db.derivation.findFirst({ where: { kind, OR }, ...WITH_DETAILS });
    if (!row) throw new NotFoundException(`No ${kind} has the id or the name ${JSON.stringify(id)}.`);
    return row;
  }

  /** Only an admin may edit or delete a step whose table holds masked values. */
  private async checkMayUndo(row: DetailedDerivation, { role }: Caller, verb: string): Promise<void> {
    if (
      role !== 'admin' &&
      ((verb === 'edit' && row.liftsMasks) || (await this.store.masks.maskedColumnIn(row.tableId)))
    )
      throw onlyAdmins(`${verb} a step that reads masked columns`);
  }

  /**
   * Stores edited SQL. Edits are serialized by a lock, so that two concurrent edits cannot together form a
   * cycle.
   */
  private async edit(row: DetailedDerivation, blueprint: DerivedDefinition): Promise<void> {
    const { columns, sourceRows } = blueprint;
    // The table's older commits still hold what the earlier SQL read, so that lineage is kept for masking.
    await this.store.masks.remember(row.table.path, row);
    await this.store.transaction(async ({ db: tx }) => {
      await tx.$executeRaw`LOCK TABLE derivation_sources IN SHARE ROW EXCLUSIVE MODE`;
      checkNoCycle(row, blueprint, await tx.derivation.findMany({ include: { sources: true } }));
      const sources = { deleteMany: {}, createMany: { data: sourceRows } };
      const due = { asked: { increment: 1 }, dueAt: row.dueAt ?? new Date(), released: null, failures: 0 };
      await tx.derivation.update({ where: { id: row.id }, data: { ...columns, sources, ...due } });
      await tx.consumer.deleteMany({ where: { name: holdOf(row) } });
    });
    await this.holdSources(row, blueprint);
  }

  private async holdSources(
    row: { kind: string; id: string },
    { sources, sourceRows }: DerivedDefinition,
  ): Promise<void> {
    for (const [i, { tableId }] of sourceRows.entries())
      await this.store.derivations.hold(row, tableId, sources[i]!.keepFrom);
    // An idle table is observed rarely. Its next observation notices that it is now a source.
    await this.store.schedules.observeSoon(...sourceRows.map(({ tableId }) => tableId));
    this.store.announce('refresh-order');
  }

  private async stop({ id, table }: DetailedDerivation): Promise<void> {
    const { derivation } = this.store.db;
    await derivation.updateMany({ where: { id }, data: { paused: true } });
    const hasEnded = async (): Promise<boolean> =>
      (await derivation.count({ where: { id, holder: { not: null } } })) === 0;
    if (!(await holdsWithin(STOP_WAIT_MS, hasEnded)))
      throw new ConflictException(
        `A refresh of ${table.name} has not ended. It is paused now, so try again.`,
      );
  }
}

function checkNoCycle(
  row: DetailedDerivation,
  { sourceRows }: DerivedDefinition,
  steps: { tableId: string; sources: { tableId: string }[] }[],
): void {
  if (new StepGraph(steps).feeds(row.tableId, sourceRows))
    throw new ConflictException(
      `This SQL reads ${row.table.name} or what is derived from it, which would make a cycle.`,
    );
}

function onlyAdmins(deed: string): ForbiddenException {
  return new ForbiddenException(`Only an admin may ${deed}.`);
}
