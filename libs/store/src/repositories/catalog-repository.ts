import type { CatalogEntry } from '@laketender/contracts/queries';
import type { Principal, StandIn } from '@laketender/contracts/query-work';
import { pinSchema } from '@laketender/contracts/snapshots';
import { masksSchema } from '@laketender/contracts/views';
import type { TableRow } from '../rows/models.ts';
import { escapeLike } from '../sql/statements.ts';
import { tablesOf, viewsOpenTo } from '../sql/visibility.ts';
import { storable } from '../text/storable.ts';
import { Repository } from './repository.ts';

/** What a name in a query stands for. */
export type ResolvedName = CatalogEntry & Omit<StandIn, 'name'>;

/** What a query needs to know of a table. */
export interface CatalogTable extends Pick<TableRow, 'name' | 'path' | 'owner' | 'writer'> {
  masks: unknown;
  isDerived: boolean;
}

/** Tables, views and snapshots, which share one namespace in SQL. */
export class CatalogRepository extends Repository {
  /** Whether one of this kind has the name, in any letter case. */
  async isNameTaken(kind: CatalogEntry['kind'], name: string): Promise<boolean> {
    const where = { name: inAnyCase(name) };
    const counts = {
      table: () => this.db.table.count({ where }),
      view: () => this.db.view.count({ where }),
      snapshot: () => this.db.snapshot.count({ where }),
    };
    return (await counts[kind]()) > 0;
  }

  /** Lists the first `take` of each kind whose names contain `text`, among those that the caller may read. */
  async search(text: string | undefined, caller: Principal, take: number): Promise<CatalogEntry[]> {
    const { db } = this;
    const name = { contains: text && escapeLike(text), mode: 'insensitive' } as const;
    const first = { select: { name: true }, orderBy: { name: 'asc' }, take } as const;
    const table = tablesOf(caller.teams);
    const isReader = caller.role === 'reader';
    const found = {
      view: await db.view.findMany({ where: { name, ...viewsOpenTo(caller) }, ...first }),
      snapshot: isReader
        ? []
        : await db.snapshot.findMany({ where: { name, isPinned: true, table }, ...first }),
      table: isReader ? [] : await db.table.findMany({ where: { name, ...table }, ...first }),
    };
    const kinds = ['table', 'view', 'snapshot'] as const;
    return kinds.flatMap((kind) => found[kind].map(({ name }) => ({ name, kind })));
  }

  /**
   * Finds a name among those that the caller may read, in any letter case, as SQL does. If two names differ
   * only in case, the exact spelling decides.
   */
  async resolve(text: string, caller: Principal): Promise<ResolvedName | undefined> {
    const name = storable(text);
    const [exact] = await this.named(name, caller);
    if (exact) return exact;
    const alike = await this.named(inAnyCase(name), caller);
    return alike.length === 1 ? alike[0] : undefined;
  }

  async tableOf(id: string): Promise<CatalogTable | undefined> {
    const [table] = await this.db.$queryRaw<CatalogTable[]>`
      SELECT name, path, owner, writer, masks,
        EXISTS (SELECT FROM derivations WHERE "tableId" = tables.id) OR path IN (SELECT path FROM lineages) AS "isDerived"
      FROM tables LEFT JOIN maskings ON "tableId" = id WHERE id = ${id}::uuid`;
    return table;
  }

  /** The tables that have these names, or whose views or snapshots do. */
  tablesBehind(names: string[]): Promise<Pick<TableRow, 'id' | 'owner'>[]> {
    const name = { in: names };
    const where = { OR: [{ name }, { views: { some: { name } } }, { snapshots: { some: { name } } }] };
    return this.db.table.findMany({ where, select: { id: true, owner: true } });
  }

  private async named(
    name: string | ReturnType<typeof inAnyCase>,
    caller: Principal,
  ): Promise<ResolvedName[]> {
    const { db } = this;
    const { role } = caller;
    const table = tablesOf(caller.teams);
    const views = (await db.view.findMany({ where: { name, ...viewsOpenTo(caller) } })).map(
      ({ name, tableId, columns, filter, masks }): ResolvedName => ({
        kind: 'view',
        name,
        tableId,
        view: { columns, filter, masks: masksSchema.parse(masks) },
      }),
    );
    if (!['viewer', 'operator', 'admin'].includes(role)) return role === 'reader' ? views : [];
    const [tables, snapshots] = await Promise.all([
      db.table.findMany({ where: { name, ...table }, select: { id: true, name: true } }),
      db.snapshot.findMany({ where: { name, isPinned: true, table } }),
    ]);
    return [
      ...views,
      ...tables.map(({ id, name }): ResolvedName => ({ kind: 'table', name, tableId: id })),
      ...snapshots.map(({ name, tableId, pin }): ResolvedName => ({
        kind: 'snapshot',
        name,
        tableId,
        pin: pinSchema.parse(pin),
      })),
    ];
  }
}

function inAnyCase(name: string): { equals: string; mode: 'insensitive' } {
  return { equals: escapeLike(name), mode: 'insensitive' };
}
