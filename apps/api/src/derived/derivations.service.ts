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
import type { DerivationKey } from '@laketender/store/repositories/consumer-repository';
import type {
  DerivationNode,
  DerivationSettings,
  DetailedDerivation,
} from '@laketender/store/repositories/derivation-repository';
import { Store } from '@laketender/store/store';
import { ConflictException, ForbiddenException, Injectable, NotFoundException } from '@nestjs/common';
import { z } from 'zod';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { becomesTrueWithin } from '../http/waiting.ts';
import { JobsService } from '../jobs/jobs.service.ts';
import { checkNameIsFree } from '../tables/names.ts';
import { TablesService } from '../tables/tables.service.ts';
import { DerivedTables, type Placement } from './derived-tables.ts';
import { Designer, type DerivedDefinition } from './designer.ts';
import { Downstream } from './downstream.ts';
import { StepGraph } from './graph.ts';
import { toDerived, toRefresh, type Visibility } from './to-derived.ts';

const MAX_DERIVED_TABLES = 2000;
/** A refresh that is told to stop ends within this time. */
const STOP_WAIT_MS = 15_000;

export type DescribedDerivation = [row: DetailedDerivation, derived: Derived];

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
    settings: DerivationSettings,
    caller: Caller,
  ): Promise<DescribedDerivation> {
    const { kind, name } = sketch;
    if (settings.liftsMasks && caller.role !== 'admin') throw onlyAdmins('lift masks');
    await checkNameIsFree(this.store, name);
    if ((await this.store.derivations.count()) >= MAX_DERIVED_TABLES)
      throw new ConflictException(`There can be ${MAX_DERIVED_TABLES} projections and steps.`);
    const definition = await this.designer.design(sketch, caller);
    await this.downstream.checkReads(sketch, definition.columns, caller);
    const path = placement.path ?? (await this.derivedTables.folderFor(name, definition));
    const tableId = await this.derivedTables.create(name, definition, { ...placement, path }, caller);
    const author = { createdBy: caller.name, teams: caller.teams };
    const row = await this.store.derivations.create({
      ...definition.columns,
      ...settings,
      ...author,
      kind,
      tableId,
    });
    await this.subscribe(row, definition);
    return this.get(kind, row.id, caller);
  }

  async list(
    kind: DerivedKind,
    { cursor, limit }: PageQuery,
    caller: Caller,
  ): Promise<Page<DescribedDerivation>> {
    const rows = await this.store.derivations.list(
      kind,
      caller.teams,
      pageRangeOf({ cursor, limit }, tableNameSchema),
    );
    const visibilityOf = await this.visibilityFor(caller);
    const described: DescribedDerivation[] = [];
    for (const row of rows) described.push([row, toDerived(row, await visibilityOf(row))]);
    return toPage(described, limit, ([, { name }]) => name);
  }

  async get(kind: DerivedKind, id: string, caller: Caller): Promise<DescribedDerivation> {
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
    const rows = await this.store.refreshes.list(row.id, pageRangeOf({ cursor, limit }, z.uuid()));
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
  ): Promise<DescribedDerivation> {
    const row = await this.row(kind, id);
    const isEdited = sql !== undefined && sql !== row.sql;
    if ((settings.liftsMasks ?? row.liftsMasks) !== row.liftsMasks && caller.role !== 'admin')
      throw onlyAdmins('lift masks');
    if (isEdited) {
      await this.checkMayAlter(row, caller, 'edit');
      const sketch = { kind, name: row.table.name, sql, key: row.key, partitionBy: [] };
      const definition = await this.designer.design(sketch, caller, row.tableId);
      checkNoCycle(row, definition, await this.store.derivations.graph());
      await this.downstream.checkReads(sketch, definition.columns, caller);
      await this.downstream.checkEdit(row, definition, caller);
      await this.edit(row, definition);
    }
    await this.store.derivations.change(
      row,
      settings,
      sql === undefined ? undefined : { teams: caller.teams },
    );
    return this.get(kind, row.id, caller);
  }

  async refresh(kind: DerivedKind, id: string, isFull: boolean): Promise<void> {
    const row = await this.row(kind, id);
    if (row.paused) throw new ConflictException(`${row.table.name} is paused. Resume it first.`);
    await this.store.refreshes.requestNow(row.id, isFull);
  }

  /** Deleting a projection also deletes its table. Deleting a step leaves its table as an ordinary one. */
  async remove(kind: DerivedKind, id: string, caller: Caller): Promise<void> {
    const row = await this.row(kind, id);
    if (kind === 'pipeline') await this.checkMayAlter(row, caller, 'delete');
    else
      await Promise.all([
        this.tables.checkUnneeded(row.tableId, caller),
        this.derivedTables.checkErasable(row.table.path, caller),
      ]);
    await this.stop(row);
    if (kind === 'pipeline' && !row.liftsMasks) await this.store.masks.recordLineage(row.table.path, row);
    else await this.store.masks.clearLineage(row.table.path);
    await this.store.transaction(async (tx) => {
      await tx.derivations.delete(row);
      if (kind === 'projection') await this.tables.drop(row.tableId, row.table.name, tx);
      const ids = [row.tableId, ...row.sources.map(({ tableId }) => tableId)];
      await tx.schedules.requestDecision(...ids);
      await tx.schedules.requestEvent(...ids);
    });
    if (kind === 'projection') await this.derivedTables.erase(row.table.path);
  }

  /** Returns a function that works out what the caller may be told about each derived table. */
  private async visibilityFor({ role }: Caller): Promise<(row: DetailedDerivation) => Promise<Visibility>> {
    const now = await this.store.now();
    const servedPools = await this.jobs.servedPools();
    const hasMasks = await this.store.masks.anyExist();
    return async ({ tableId }) => {
      const masked = hasMasks ? await this.store.masks.maskedColumnIn(tableId) : null;
      const hidesErrors = hasMasks && role !== 'admin' && (await this.store.masks.hasSecrets(tableId));
      return { now, servedPools, masked, hidesErrors };
    };
  }

  private async row(kind: DerivedKind, id: string): Promise<DetailedDerivation> {
    const row = await this.store.derivations.find(kind, id);
    if (!row) throw new NotFoundException(`No ${kind} has the id or the name ${JSON.stringify(id)}.`);
    return row;
  }

  /** Only an admin may edit or delete a step whose table holds masked values. */
  private async checkMayAlter(row: DetailedDerivation, { role }: Caller, verb: string): Promise<void> {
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
  private async edit(row: DetailedDerivation, definition: DerivedDefinition): Promise<void> {
    // The table's older commits still hold what the earlier SQL read, so that lineage is kept for masking.
    await this.store.masks.recordLineage(row.table.path, row);
    await this.store.transaction(async (tx) => {
      checkNoCycle(row, definition, await tx.derivations.lockGraph());
      await tx.derivations.redefine(row, definition.columns);
    });
    await this.subscribe(row, definition);
  }

  private subscribe(row: DerivationKey, { sources, sourceRows }: DerivedDefinition): Promise<void> {
    const checkpoints = sourceRows.map(({ tableId }, i) => ({ tableId, keepFrom: sources[i]!.keepFrom }));
    return this.store.derivations.subscribe(row, checkpoints);
  }

  private async stop({ id, table }: DetailedDerivation): Promise<void> {
    await this.store.derivations.pause(id);
    const hasEnded = async (): Promise<boolean> => !(await this.store.refreshes.isRunning(id));
    if (!(await becomesTrueWithin(STOP_WAIT_MS, hasEnded)))
      throw new ConflictException(
        `A refresh of ${table.name} has not ended. It is paused now, so try again.`,
      );
  }
}

function checkNoCycle(
  row: DetailedDerivation,
  { sourceRows }: DerivedDefinition,
  steps: DerivationNode[],
): void {
  if (new StepGraph(steps).feeds(row.tableId, sourceRows))
    throw new ConflictException(
      `This SQL reads ${row.table.name} or what is derived from it, which would make a cycle.`,
    );
}

function onlyAdmins(action: string): ForbiddenException {
  return new ForbiddenException(`Only an admin may ${action}.`);
}
