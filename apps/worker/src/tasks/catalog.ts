import { LaketenderError } from '@laketender/common/errors';
import type { CatalogEntry } from '@laketender/contracts/queries';
import type { Principal, QuerySource, StandIn } from '@laketender/contracts/query-work';
import { pinSchema } from '@laketender/contracts/snapshots';
import { masksSchema } from '@laketender/contracts/views';
import { writerSchema } from '@laketender/contracts/writers';
import type { TableRoots } from '@laketender/security/table-roots';
import { storable } from '@laketender/store/storable';
import type { Store } from '@laketender/store/store';
import { tablesOf, viewsOpenTo } from '@laketender/store/visibility';
import { SilentStorageError, type StorageWatch } from '../storage-watch.ts';

type Found = CatalogEntry & Omit<StandIn, 'name'>;

interface Stored {
  name: string;
  path: string;
  owner: string | null;
  writer: unknown;
  masks: unknown;
  isDerived: boolean;
}

export class ForbiddenError extends Error {}

/** Resolves the names in one query. This is where the caller's permissions are applied. */
export class Catalog {
  /** The tables, snapshots and views that the query has been given access to. */
  readonly read: CatalogEntry[] = [];
  readonly tableIds: string[] = [];
  /** The paths that the query reads and writes. */
  readonly paths: string[] = [];

  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
    private readonly storage: StorageWatch,
  ) {}

  /** Resolves a name. A name that the caller may not read returns null, as if it did not exist. */
  async lookUp(name: string, caller: Principal, standIn: StandIn | undefined): Promise<QuerySource | null> {
    const found: Found | undefined =
      name === standIn?.name ? { ...standIn, kind: 'table' } : await this.find(storable(name), caller);
    const table = found && (await this.tableOf(found.tableId));
    if (!found || !table) return null;
    const entry = { kind: found.kind, name: found.kind === 'table' ? table.name : found.name };
    if (!this.read.some((each) => each.name === entry.name)) this.read.push(entry);
    this.tableIds.push(found.tableId);

    const { view, pin } = found;
    // Through a grant, an admin who is confined to teams can read a view of another team's table.
    const isAdmin = caller.role === 'admin' && (caller.teams?.some((team) => team === table.owner) ?? true);
    // An admin sees a view as its readers do.
    const seesAll = isAdmin && !view;
    // An admin may try out masks on any table, since that query reads no row.
    const isTrial = isAdmin && name === standIn?.name;
    const hidden =
      !seesAll && !isTrial && table.isDerived && (await this.store.masks.maskedColumnIn(found.tableId));
    if (hidden)
      throw new ForbiddenError(
        `${JSON.stringify(name)} is derived from a masked column, so only an admin may read its table.`,
      );
    const masks = seesAll ? {} : masksSchema.parse(table.masks ?? {});
    const isGuarded = view !== undefined || Object.keys(masks).length > 0;
    const isSecret = isGuarded && !isAdmin;
    const place = await this.placeIn(table).catch((cause: unknown) => {
      const isWithheld = isSecret && !(cause instanceof SilentStorageError);
      throw isWithheld ? new LaketenderError(`${JSON.stringify(name)} cannot be read.`, { cause }) : cause;
    });
    const guard = isGuarded ? { masks, view, hashKey: await this.store.secrets.maskKey() } : undefined;
    return { ...place, pin, guard, isSecret };
  }

  async placeOf(tableId: string): Promise<QuerySource | undefined> {
    const table = await this.tableOf(tableId);
    return table && this.placeIn(table);
  }

  private async tableOf(id: string): Promise<Stored | undefined> {
    const [table] = await this.store.db.$queryRaw<Stored[]>`
      SELECT name, path, owner, writer, masks,
        EXISTS (SELECT FROM derivations WHERE "tableId" = tables.id) OR path IN (SELECT path FROM lineages) AS "isDerived"
      FROM tables LEFT JOIN maskings ON "tableId" = id WHERE id = ${id}::uuid`;
    return table;
  }

  private async placeIn({ path, writer }: Stored): Promise<QuerySource> {
    const { timezone, release } = writerSchema.parse(writer);
    this.paths.push(path);
    await this.storage.require([path]);
    return { location: await this.roots.resolveTable(path), timezone, writer: { release } };
  }

  /**
   * Finds a name in any letter case, as SQL does. If two tables differ only in case, the exact
   * spelling decides.
   */
  private async find(name: string, caller: Principal): Promise<Found | undefined> {
    const [exact] = await this.named(name, caller);
    if (exact) return exact;
    const alike = await this.named({ equals: name.replace(/[\\%_]/g, '\\$&'), mode: 'insensitive' }, caller);
    return alike.length === 1 ? alike[0] : undefined;
  }

  private async named(
    name: string | { equals: string; mode: 'insensitive' },
    caller: Principal,
  ): Promise<Found[]> {
    const { db } = this.store;
    const [{ role }, table] = [caller, tablesOf(caller)];
    const views = (await db.view.findMany({ where: { name, ...viewsOpenTo(caller) } })).map(
      ({ name, tableId, columns, filter, masks }): Found => ({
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
      ...tables.map(({ id, name }): Found => ({ kind: 'table', name, tableId: id })),
      ...snapshots.map(({ name, tableId, pin }): Found => ({
        kind: 'snapshot',
        name,
        tableId,
        pin: pinSchema.parse(pin),
      })),
    ];
  }
}
