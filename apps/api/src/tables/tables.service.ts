import { isDeepStrictEqual } from 'node:util';
import { findingSchema } from '@laketender/contracts/decisions';
import type { Page } from '@laketender/contracts/paging';
import {
  tableNameSchema,
  type NewTable,
  type Table,
  type TableChange,
  type TableQuery,
} from '@laketender/contracts/tables';
import { observationSchema } from '@laketender/contracts/timeline';
import type { Caller } from '@laketender/contracts/tokens';
import { writerEvidenceSchema, type Writer, type WriterEvidence } from '@laketender/contracts/writers';
import { lockFolderOf } from '@laketender/locks/lock-spec';
import { checkLockSpec } from '@laketender/locks/open-lock';
import { observeInFull } from '@laketender/observer/observe';
import { Watches } from '@laketender/observer/watches';
import { scoreOf } from '@laketender/policy/score';
import { TableRoots } from '@laketender/security/table-roots';
import { Repositories } from '@laketender/store/repositories';
import type { TableDetails } from '@laketender/store/repositories/table-repository';
import { toTablePolicy, toTableSettings } from '@laketender/store/rows/conversions';
import { Store } from '@laketender/store/store';
import { ConflictException, Injectable, UnprocessableEntityException } from '@nestjs/common';
import { checkOwner, mayHave, ownerFor, type Teams } from '../auth/teams.ts';
import { noSuchTable } from '../http/no-such-table.ts';
import { Shutdown } from '../lifecycle/shutdown.ts';
import { TablePolicies } from '../profiles/table-policies.ts';
import { checkWriter } from './check-writer.ts';
import { listTables } from './list-tables.ts';
import { checkNameIsFree } from './names.ts';
import { TeamPaths } from './team-paths.ts';

@Injectable()
export class TablesService {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
    private readonly watches: Watches,
    private readonly shutdown: Shutdown,
    private readonly policies: TablePolicies,
    private readonly paths: TeamPaths,
  ) {}

  async register(
    { path: location, name: givenName, lock, ...settings }: NewTable,
    caller: Caller,
    writerEvidence?: WriterEvidence,
  ): Promise<Table> {
    const owner = ownerFor(caller, settings.owner);
    await this.policies.checkChange(undefined, settings, caller);
    const path = await this.placeFor(location, caller);
    await this.check(path, { lock, writer: settings.writer }, caller);
    const observedAt = await this.store.now();
    const state = await this.watches.withWatch(
      { path, writer: settings.writer },
      observeInFull,
      this.shutdown.signal,
    );
    const name = givenName ?? state.name;
    if (!tableNameSchema.safeParse(name).success) {
      throw new UnprocessableEntityException(
        `The table at ${path} has no usable name of its own. Give a \`name\`.`,
      );
    }

    await checkNameIsFree(this.store, name, ['view', 'snapshot']);
    const registration = {
      settings: { ...settings, name, path, owner, lock },
      writerEvidence,
      state,
      observedAt,
    };
    const table = await this.store.transaction(async (tx) => {
      const id = await tx.tables.register(registration);
      const row = id === undefined ? undefined : await tx.tables.detailsOf({ id });
      if (!row) return undefined;
      await tx.tableSettings.addFirstRevision(row.id, toTablePolicy(row), caller.name);
      await tx.samples.recordTable(row.id, observedAt, state.observation);
      return toTable(row);
    });
    if (!table) throw await this.conflictOver(name, path);
    if (writerEvidence === 'created') {
      await this.store.masks.clearLineage(path);
      await this.store.masks.clearRenames(path);
    }
    return table;
  }

  /** Checks that the caller may register or create a table at this location, and returns its real path. */
  async placeFor(location: string, caller: Teams): Promise<string> {
    await this.paths.checkFolder(await this.roots.resolve(location), caller);
    return this.roots.resolveTable(location);
  }

  async list(query: TableQuery, caller: Teams): Promise<Page<Table>> {
    const { items, next } = await listTables(this.store, query, caller);
    return { items: items.map(toTable), next };
  }

  async get(id: string): Promise<Table> {
    const row = await this.store.tables.detailsOf({ id });
    if (!row) throw noSuchTable(id);
    return toTable(row);
  }

  async change(
    id: string,
    { lock, profile, overrides, switches, ...settings }: TableChange,
    caller: Caller,
  ): Promise<Table> {
    checkOwner(caller, settings.owner);
    const before = await this.get(id);
    await this.check(before.path, { lock, writer: settings.writer }, caller, before.writer);
    // Evidence that the writers share one lock with Laketender says nothing about a different lock.
    const changesLock = lock !== undefined && before.lock !== null && !isDeepStrictEqual(lock, before.lock);
    // Likewise, a settings check for one engine does not hold for another.
    const outdatesCheck =
      before.writerEvidence === 'check' &&
      settings.writer !== undefined &&
      settings.writer.engine !== before.writer.engine;
    if (settings.name !== undefined) await checkNameIsFree(this.store, settings.name, ['view', 'snapshot']);
    // An operator saves one of these settings again to say that an external process has stopped running a
    // service.
    const { pool, writer, paused } = settings;
    const bearsOnServices = [lock, profile, overrides, switches, pool, writer, paused].some(
      (each) => each !== undefined,
    );
    const savePolicy = await this.policies.prepareChange(id, { profile, overrides, switches }, caller);
    const data = {
      ...settings,
      lock,
      writerEvidence: changesLock || outdatesCheck ? null : undefined,
      managedSince: bearsOnServices ? new Date() : undefined,
    };
    const row = await this.store.transaction(async (tx) => {
      // A rename locks the table's row in full. It comes before any write to the schedule, or it could
      // deadlock.
      if (!(await tx.tableSettings.change(id, data)))
        throw new ConflictException(`Another table is already named "${settings.name}".`);
      await savePolicy(tx);
      return tx.tables.detailsOf({ id });
    });
    if (!row) throw noSuchTable(id);
    if (settings.pool !== undefined) await this.store.jobs.followTables([id]);
    return toTable(row);
  }

  async unregister(id: string, caller: Teams): Promise<void> {
    const { name } = await this.get(id);
    const own = await this.store.derivations.writerOf(id, undefined);
    if (own) {
      const isVisible = (await this.store.derivations.writerOf(id, caller.teams)) !== null;
      const advice = isVisible
        ? 'Delete that first.'
        : "That reads another team's table, so someone who sees both must delete it first.";
      throw new ConflictException(`${name} is the table of a ${own.kind}. ${advice}`);
    }
    await this.checkUnneeded(id, caller);
    await this.drop(id, name, this.store);
  }

  async checkUnneeded(id: string, caller: Teams): Promise<void> {
    const { name } = await this.get(id);
    const reader = (await this.store.derivations.readersOf(id, undefined))[0]?.table;
    if (reader) {
      const title = mayHave(caller, reader.owner) ? reader.name : "Another team's table";
      throw new ConflictException(`${title} is derived from ${name}. Delete that first.`);
    }
    // A table must not lose its masks by being registered again, and a snapshot's savepoints must not be left
    // behind.
    if (await this.store.tables.hasMasksViewsOrSnapshots(id))
      throw new ConflictException(`${name} has masks, views or snapshots. Remove them first.`);
    if (await this.store.ingestions.anyWritesTo(id))
      throw new ConflictException(`An ingestion writes to ${name}. Delete that first.`);
  }

  async drop(id: string, name: string, { tables }: Repositories): Promise<void> {
    if (!(await tables.unregister(id)))
      throw new ConflictException(`A job is running on ${name}. Try again when it has ended.`);
  }

  /** Refuses up front a lock or writer profile that would otherwise fail the table's first job. */
  async check(
    path: string,
    { lock, writer }: Pick<TableChange, 'lock' | 'writer'>,
    caller: Teams,
    stored?: Writer,
  ): Promise<void> {
    const resolved = lock && (await this.roots.resolveLock(lock));
    const folder = resolved ? lockFolderOf(resolved) : undefined;
    if (folder !== undefined) await this.paths.checkLock(folder, caller);
    if (resolved) checkLockSpec(resolved, path);
    if (writer) checkWriter(writer, stored);
  }

  private async conflictOver(name: string, path: string): Promise<ConflictException> {
    const same = await this.store.tables.find({ path });
    return new ConflictException(
      same
        ? `${path} is already registered as "${same.name}" (${same.id}).`
        : `Another table is already named "${name}". Give this one a different \`name\`.`,
    );
  }
}

function toTable(row: TableDetails): Table {
  const settings = toTableSettings(row);
  const observation = observationSchema.parse(row.summary);
  const findings = findingSchema.array().parse(row.findings);
  return {
    id: row.id,
    name: row.name,
    path: row.path,
    tags: row.tags,
    owner: row.owner,
    ...toTablePolicy(row),
    ...settings,
    writerEvidence: writerEvidenceSchema.nullable().parse(row.writerEvidence),
    observation,
    observedAt: row.observedAt.toISOString(),
    observationError: row.observationError,
    health: row.health,
    missesObjective: row.missesObjective,
    score: scoreOf(findings),
    findings,
    createdAt: row.createdAt.toISOString(),
  };
}
