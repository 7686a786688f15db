import { findingSchema, observationSchema, tableNameSchema } from '@laketender/contracts';
import type {
  FileSlice,
  Instant,
  NewTable,
  Page,
  PageQuery,
  Savepoint,
  Table,
  TableChange,
  TableQuery,
  TimelineQuery,
} from '@laketender/contracts';
import { AT_ONCE, lockColumn, Store, toTablePolicy, toTableSettings, type TableRow } from '@laketender/store';
import * as format from '@laketender/table-format';
import { TableRoots, type HudiTable } from '@laketender/table-format';
import { ConflictException, Injectable, UnprocessableEntityException } from '@nestjs/common';
import { z } from 'zod';
import { keyAfter, pageThrough, toPage } from '../http/paging.ts';
import { FirstLook } from '../observer/first-look.ts';
import { TablePolicies } from '../profiles/table-policies.ts';
import { noSuchTable } from './no-such-table.ts';

@Injectable()
export class TablesService {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
    private readonly firstLook: FirstLook,
    private readonly policies: TablePolicies,
  ) {}

  async register(
    { path: location, name: givenName, lock, ...settings }: NewTable,
    changedBy: string,
  ): Promise<Table> {
    await this.policies.check(settings);
    const path = await this.roots.resolveTable(location);
    await this.check(path, { lock, writer: settings.writer });
    const inspection = await this.firstLook.at({ path, writer: settings.writer });
    const name = givenName ?? inspection.name;
    if (!tableNameSchema.safeParse(name).success) {
      throw new UnprocessableEntityException(
        `The table at ${path} has no usable name of its own. Give a \`name\`.`,
      );
    }

    const [row] = await this.store.db.table.createManyAndReturn({
      data: {
        ...settings,
        name,
        path,
        lock: lockColumn(lock),
        ...inspection.columns,
      },
      skipDuplicates: true,
    });
    if (!row) throw await this.conflictOver(name, path);
    await this.policies.recordFirst(row.id, toTablePolicy(row), changedBy);
    await inspection.beginHistory(row.id);
    return toTable(row);
  }

  async list({ cursor, limit, search }: TableQuery): Promise<Page<Table>> {
    // Prisma passes the text to LIKE as it is.
    const contains = search?.replace(/[\\%_]/g, '\\$&');
    const rows = await this.store.db.table.findMany({
      where: {
        AND: [
          { name: { gt: keyAfter(cursor, tableNameSchema) } },
          { name: { contains, mode: 'insensitive' } },
        ],
      },
      orderBy: { name: 'asc' },
      take: limit + 1,
    });
    return toPage(rows.map(toTable), limit, (table) => table.name);
  }

  async get(id: string): Promise<Table> {
    const row = await this.store.db.table.findUnique({ where: { id } });
    if (!row) throw noSuchTable(id);
    return toTable(row);
  }

  async change(
    id: string,
    { lock, profile, overrides, switches, ...settings }: TableChange,
    changedBy: string,
  ): Promise<Table> {
    await this.check((await this.get(id)).path, { lock, writer: settings.writer });
    await this.policies.change(id, { profile, overrides, switches }, changedBy);
    const [row] = await this.store.db.table.updateManyAndReturn({
      where: { id },
      data: {
        ...settings,
        lock: lockColumn(lock),
        managedSince: new Date(),
        nextObservationAt: AT_ONCE,
        nextDecisionAt: AT_ONCE,
      },
    });
    if (!row) throw noSuchTable(id);
    return toTable(row);
  }

  async forget(id: string): Promise<void> {
    const { name } = await this.get(id);
    const { count } = await this.store.db.table.deleteMany({
      where: { id, jobs: { none: { state: 'running' } } },
    });
    if (count === 0) throw new ConflictException(`A job is running on ${name}. Try again when it has ended.`);
  }

  async timeline(id: string, query: TimelineQuery): Promise<Page<Instant>> {
    const { timeline } = await format.inspectTable(await this.open(await this.get(id)));
    return pageThrough(timeline, query, ({ time, action }) => `${time}\0${action}`);
  }

  async archivedInstants(id: string, { cursor, limit, order }: TimelineQuery): Promise<Page<Instant>> {
    const last = keyAfter(cursor, z.string().regex(/^\d+$/));
    const range = order === 'desc' ? { before: last, newestFirst: true } : { after: last };
    const archived = await format.readArchivedInstants(await this.open(await this.get(id)), {
      ...range,
      limit: limit + 1,
    });
    const instants = archived.map(({ time, action, completionTime }): Instant => ({
      time,
      action,
      state: 'completed',
      completionTime,
    }));
    return toPage(instants, limit, ({ time }) => time);
  }

  async savepoints(id: string, query: TimelineQuery): Promise<Page<Savepoint>> {
    const table = await this.open(await this.get(id));
    const { items, next } = pageThrough(format.savepointInstantsOf(table), query, ({ time }) => time);
    const savepoints: Savepoint[] = [];
    for (const instant of items) savepoints.push(toSavepoint(await format.readSavepoint(table, instant)));
    return { items: savepoints, next };
  }

  async fileSlices(id: string, query: PageQuery): Promise<Page<FileSlice>> {
    const { fileSlices } = await format.inspectTable(await this.open(await this.get(id)));
    return pageThrough(fileSlices, query, ({ partition, fileId }) => `${partition}\0${fileId}`);
  }

  /** Refuses now what would otherwise fail the first job. */
  private async check(path: string, { lock, writer }: Pick<TableChange, 'lock' | 'writer'>): Promise<void> {
    if (lock) format.checkLockSpec(await this.roots.resolveLock(lock), path);
    if (writer?.timezone !== undefined) format.zoneOffsets(writer.timezone);
  }

  /** The roots are checked at every look, since both they and the links on the way can change. */
  private async open({ path, writer }: Pick<Table, 'path' | 'writer'>): Promise<HudiTable> {
    return format.openTable(await this.roots.open(path), { timezone: writer.timezone });
  }

  private async conflictOver(name: string, path: string): Promise<ConflictException> {
    const same = await this.store.db.table.findUnique({ where: { path } });
    return new ConflictException(
      same
        ? `${path} is already registered as "${same.name}" (${same.id}).`
        : `Another table is already named "${name}". Give this one a different \`name\`.`,
    );
  }
}

function toSavepoint({ time, createdBy, createdMs, comment, files }: format.Savepoint): Savepoint {
  const count = [...files.values()].reduce((sum, names) => sum + names.length, 0);
  return { instant: time, createdBy, createdAt: new Date(createdMs).toISOString(), comment, files: count };
}

function toTable(row: TableRow): Table {
  const settings = toTableSettings(row);
  const observation = observationSchema.parse(row.observation);
  return {
    id: row.id,
    name: row.name,
    path: row.path,
    ...toTablePolicy(row),
    ...settings,
    observation,
    observedAt: row.observedAt.toISOString(),
    observationError: row.observationError,
    health: row.health,
    missesObjective: row.missesObjective,
    findings: findingSchema.array().parse(row.findings),
    createdAt: row.createdAt.toISOString(),
  };
}
