import { LaketenderError } from '@laketender/common/errors';
import type { CatalogEntry } from '@laketender/contracts/queries';
import type { Principal, QuerySource, StandIn } from '@laketender/contracts/query-work';
import { masksSchema } from '@laketender/contracts/views';
import { writerSchema } from '@laketender/contracts/writers';
import type { TableRoots } from '@laketender/security/table-roots';
import type { CatalogTable, ResolvedName } from '@laketender/store/repositories/catalog-repository';
import type { Store } from '@laketender/store/store';
import { SilentStorageError, type StorageWatch } from './storage-watch.ts';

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
    const found: ResolvedName | undefined =
      name === standIn?.name ? { ...standIn, kind: 'table' } : await this.store.catalog.resolve(name, caller);
    const table = found && (await this.store.catalog.tableOf(found.tableId));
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
    const table = await this.store.catalog.tableOf(tableId);
    return table && this.placeIn(table);
  }

  private async placeIn({ path, writer }: CatalogTable): Promise<QuerySource> {
    const { timezone, release } = writerSchema.parse(writer);
    this.paths.push(path);
    await this.storage.require([path]);
    return { location: await this.roots.resolveTable(path), timezone, writer: { release } };
  }
}
