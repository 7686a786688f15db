import type { Page, PageQuery } from '@laketender/contracts/paging';
import {
  masksSchema,
  relationNameSchema,
  type Masking,
  type MaskingChange,
  type NewView,
  type View,
  type ViewSettings,
} from '@laketender/contracts/views';
import type { Prisma, ViewRow } from '@laketender/store/models';
import { isUniqueViolation } from '@laketender/store/rows';
import { Store } from '@laketender/store/store';
import { ConflictException, ForbiddenException, Injectable, NotFoundException } from '@nestjs/common';
import { tablesOf, type Teams } from '../auth/teams.ts';
import { keyAfter, toPage } from '../http/paging.ts';
import type { Asking } from '../queries/asking.ts';
import { QueriesService } from '../queries/queries.service.ts';
import { checkNameIsFree, nameTaken, tableNamed } from '../tables/names.ts';
import { TablesService } from '../tables/tables.service.ts';

const WITH_TABLE = { include: { table: { select: { name: true } } } } as const;

/**
 * Manages guarded views and the masks of whole tables. Each is tested against its table's columns before it
 * is saved.
 */
@Injectable()
export class ViewsService {
  constructor(
    private readonly store: Store,
    private readonly tables: TablesService,
    private readonly queries: QueriesService,
  ) {}

  async create({ name, ...settings }: NewView, asking: Asking): Promise<View> {
    await checkNameIsFree(this.store, name);
    const data = { name, ...(await this.columnsFor(settings, asking)) };
    const row = await this.store.db.view.create({ data, ...WITH_TABLE }).catch((error: unknown) => {
      throw isUniqueViolation(error) ? nameTaken('view', name) : error;
    });
    return toView(row);
  }

  async replace(name: string, settings: ViewSettings, asking: Asking): Promise<View> {
    await this.get(name);
    await this.store.db.view.updateMany({ where: { name }, data: await this.columnsFor(settings, asking) });
    return this.get(name);
  }

  async list({ cursor, limit }: PageQuery, caller: Teams): Promise<Page<View>> {
    const where = { name: { gt: keyAfter(cursor, relationNameSchema) }, table: tablesOf(caller) };
    const rows = await this.store.db.view.findMany({
      where,
      orderBy: { name: 'asc' },
      take: limit + 1,
      ...WITH_TABLE,
    });
    return toPage(rows.map(toView), limit, ({ name }) => name);
  }

  async get(name: string): Promise<View> {
    const row = await this.store.db.view.findUnique({ where: { name }, ...WITH_TABLE });
    if (!row) throw new NotFoundException(`No view is named "${name}".`);
    return toView(row);
  }

  async remove(name: string): Promise<void> {
    await this.get(name);
    await this.store.db.view.deleteMany({ where: { name } });
  }

  /** Returns a table's masks. A mask's SQL expression can hold a secret, so only an admin is shown it. */
  async masksOf(tableId: string, isAdmin: boolean): Promise<Masking> {
    await this.tables.get(tableId);
    const masks = masksSchema.parse(
      (await this.store.db.masking.findUnique({ where: { tableId } }))?.masks ?? {},
    );
    const shown = Object.entries(masks).map(
      ([column, mask]) =>
        [column, !isAdmin && typeof mask === 'object' && 'sql' in mask ? { sql: '…' } : mask] as const,
    );
    const origin = await this.store.masks.maskedColumnIn(tableId);
    const adminsOnly = origin === null ? undefined : `It is derived from the masked column ${origin}.`;
    return { masks: Object.fromEntries(shown), adminsOnly };
  }

  async setMasks(tableId: string, { masks, liftsMasks }: MaskingChange, asking: Asking): Promise<Masking> {
    const { path, observation } = await this.tables.get(tableId);
    const { masking, derivation } = this.store.db;
    if (liftsMasks && (await derivation.count({ where: { tableId } })) > 0)
      throw new ConflictException('A step or a projection writes this table. Set `liftsMasks` on the step.');
    if (Object.keys(masks).length === 0) await masking.deleteMany({ where: { tableId } });
    else {
      const columns = Object.keys(masks);
      await this.queries.columnsOf('masked', asking, {
        name: 'masked',
        tableId,
        view: { columns, filter: null, masks },
      });
      await masking.upsert({ where: { tableId }, create: { tableId, masks }, update: { masks } });
    }
    if (liftsMasks) await this.store.masks.forget(path);
    if (!observation.layoutColumns) await this.store.schedules.requestObservation(tableId);
    return this.masksOf(tableId, true);
  }

  /**
   * Returns the values to store for a view. Its column list is fixed here, so that a column added to the
   * table later is not exposed automatically.
   */
  private async columnsFor(
    { table, columns = null, filter = null, masks, grants }: ViewSettings,
    asking: Asking,
  ): Promise<Omit<Prisma.ViewUncheckedCreateInput, 'name'>> {
    const { id: tableId } = await tableNamed(this.store, table, asking.identity);
    if (await this.store.masks.maskedColumnIn(tableId))
      throw new ForbiddenException(
        `${table} is derived from a masked column, so no view can show it until it is opened.`,
      );
    const { items } = await this.queries.columnsOf('guarded', asking, {
      name: 'guarded',
      tableId,
      view: { columns, filter, masks },
    });
    const changed = { changedBy: asking.identity.name, changedAt: new Date() };
    return {
      tableId,
      columns: items.map(({ name }) => name),
      filter,
      masks,
      grants: [...new Set(grants)],
      ...changed,
    };
  }
}

function toView({
  name,
  table,
  columns,
  filter,
  masks,
  grants,
  changedBy,
  changedAt,
}: ViewRow & { table: { name: string } }): View {
  return {
    name,
    table: table.name,
    columns,
    filter,
    masks: masksSchema.parse(masks),
    grants,
    changedBy,
    changedAt: changedAt.toISOString(),
  };
}
