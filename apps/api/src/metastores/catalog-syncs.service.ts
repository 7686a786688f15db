import type { CatalogPlace, CatalogSync, TableCatalog } from '@laketender/contracts/metastores';
import type { Caller } from '@laketender/contracts/tokens';
import type { CatalogSyncRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import {
  ForbiddenException,
  Injectable,
  NotFoundException,
  UnprocessableEntityException,
} from '@nestjs/common';
import { noSuchTable } from '../http/no-such-table.ts';
import { MetastoresService } from './metastores.service.ts';

@Injectable()
export class CatalogSyncsService {
  constructor(
    private readonly store: Store,
    private readonly metastores: MetastoresService,
  ) {}

  async get(tableId: string, caller: Caller): Promise<TableCatalog> {
    await this.requireTable(tableId);
    const row = await this.store.catalogSyncs.ofTable(tableId);
    return { sync: row && toCatalogSync(row, caller) };
  }

  /** Refuses a place in which the caller may not create entries. Without a place, it does nothing. */
  async check(place: CatalogPlace | undefined, { role, teams }: Caller): Promise<void> {
    if (!place) return;
    const { kind, openDatabases } = await this.metastores.settingsOf(place.metastore);
    if (kind === 'hive' && `${place.database}${place.table}`.includes('-'))
      throw new UnprocessableEntityException(
        'A name in a Hive metastore can have only letters, digits and "_".',
      );
    if ((role === 'admin' && !teams) || openDatabases.includes(place.database)) return;
    throw new ForbiddenException(
      `Only an admin of all teams may create entries in ${place.database}, until it is among the openDatabases of the metastore ${place.metastore}.`,
    );
  }

  /** Takes a place that has passed `check`. Without a place, it does nothing. */
  async declare(tableId: string, place: CatalogPlace | undefined): Promise<void> {
    if (!place) return;
    await this.requireTable(tableId);
    await this.store.transaction((tx) => tx.catalogSyncs.declare(tableId, place));
  }

  async syncNow(tableId: string): Promise<void> {
    await this.requireTable(tableId);
    if (!(await this.store.catalogSyncs.requestNow(tableId))) throw notSynced();
  }

  async remove(tableId: string): Promise<void> {
    await this.requireTable(tableId);
    if (!(await this.store.catalogSyncs.remove(tableId))) throw notSynced();
  }

  private async requireTable(id: string): Promise<void> {
    if (!(await this.store.tables.exists({ id }))) throw noSuchTable(id);
  }
}

export function toCatalogSync(row: CatalogSyncRow, { role }: Pick<Caller, 'role'>): CatalogSync {
  return {
    metastore: row.metastoreName,
    database: row.database,
    table: row.name,
    state: stateOf(row),
    syncedAt: row.syncedAt?.toISOString() ?? null,
    syncedInstant: row.syncedInstant,
    // An error can quote a partition, which may be of a masked column, and the metastore's address.
    error: row.error === null || role === 'admin' ? row.error : 'An admin can see why.',
    nextSyncAt: row.dueAt?.toISOString() ?? null,
  };
}

function stateOf({ error, requests, syncedRequests, syncedAt }: CatalogSyncRow): CatalogSync['state'] {
  if (error !== null) return 'failing';
  if (requests > syncedRequests) return 'pending';
  return syncedAt ? 'synced' : 'idle';
}

function notSynced(): NotFoundException {
  return new NotFoundException('This table is synced to no metastore.');
}
