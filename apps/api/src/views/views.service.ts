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
import type { DetailedView, ViewDefinition } from '@laketender/store/repositories/view-repository';
import { Store } from '@laketender/store/store';
import { ConflictException, ForbiddenException, Injectable, NotFoundException } from '@nestjs/common';
import type { RequestContext } from '../auth/request-context.ts';
import type { Teams } from '../auth/teams.ts';
import { Renames } from '../contents/renames.ts';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { QueriesService } from '../queries/queries.service.ts';
import { checkNameIsFree, nameTaken, tableNamed } from '../tables/names.ts';
import { TablesService } from '../tables/tables.service.ts';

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
    private readonly renames: Renames,
  ) {}

  async create({ name, ...settings }: NewView, context: RequestContext): Promise<View> {
    await checkNameIsFree(this.store, name);
    const row = await this.store.views.create(name, await this.definitionOf(settings, context));
    if (!row) throw nameTaken('view', name);
    return toView(row);
  }

  async replace(name: string, settings: ViewSettings, context: RequestContext): Promise<View> {
    await this.get(name);
    await this.store.views.replace(name, await this.definitionOf(settings, context));
    return this.get(name);
  }

  async list({ cursor, limit }: PageQuery, caller: Teams): Promise<Page<View>> {
    const rows = await this.store.views.list(
      caller.teams,
      pageRangeOf({ cursor, limit }, relationNameSchema),
    );
    return toPage(rows.map(toView), limit, ({ name }) => name);
  }

  async get(name: string): Promise<View> {
    const row = await this.store.views.find(name);
    if (!row) throw new NotFoundException(`No view is named "${name}".`);
    return toView(row);
  }

  async remove(name: string): Promise<void> {
    await this.get(name);
    await this.store.views.delete(name);
  }

  /** Returns a table's masks. A mask's SQL expression can hold a secret, so only an admin is shown it. */
  async masksOf(tableId: string, isAdmin: boolean): Promise<Masking> {
    await this.tables.get(tableId);
    const masks = await this.store.masks.masksOf(tableId);
    const shown = Object.entries(masks).map(
      ([column, mask]) =>
        [column, !isAdmin && typeof mask === 'object' && 'sql' in mask ? { sql: '…' } : mask] as const,
    );
    const origin = await this.store.masks.maskedColumnIn(tableId);
    const adminsOnly = origin === null ? undefined : `It is derived from the masked column ${origin}.`;
    return { masks: Object.fromEntries(shown), adminsOnly };
  }

  async setMasks(
    tableId: string,
    { masks, liftsMasks }: MaskingChange,
    context: RequestContext,
  ): Promise<Masking> {
    const { path, observation } = await this.tables.get(tableId);
    if (liftsMasks && (await this.store.derivations.isDerived(tableId)))
      throw new ConflictException('A step or a projection writes this table. Set `liftsMasks` on the step.');
    const columns = Object.keys(masks);
    if (columns.length > 0) {
      await this.queries.columnsOf('masked', context, {
        name: 'masked',
        tableId,
        view: { columns, filter: null, masks },
      });
      await this.renames.record(tableId);
    }
    await this.store.masks.save(tableId, masks);
    if (liftsMasks) await this.store.masks.clearLineage(path);
    if (!observation.layoutColumns) await this.store.schedules.requestObservation(tableId);
    return this.masksOf(tableId, true);
  }

  /**
   * Returns the values to store for a view. Its column list is fixed here, so that a column added to the
   * table later is not exposed automatically.
   */
  private async definitionOf(
    { table, columns = null, filter = null, masks, grants }: ViewSettings,
    context: RequestContext,
  ): Promise<ViewDefinition> {
    const { id: tableId } = await tableNamed(this.store, table, context.identity);
    if (await this.store.masks.maskedColumnIn(tableId))
      throw new ForbiddenException(
        `${table} is derived from a masked column, so no view can show it until it is opened.`,
      );
    const { items } = await this.queries.columnsOf('guarded', context, {
      name: 'guarded',
      tableId,
      view: { columns, filter, masks },
    });
    const changed = { changedBy: context.identity.name, changedAt: new Date() };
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

function toView({ name, table, columns, filter, masks, grants, changedBy, changedAt }: DetailedView): View {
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
