import { randomUUID } from 'node:crypto';
import type { NewPipeline } from '@laketender/contracts/derived';
import { DEFAULT_TABLE_VERSION } from '@laketender/contracts/table-features';
import { newTableSchema } from '@laketender/contracts/tables';
import type { Caller } from '@laketender/contracts/tokens';
import { OutsideRootsError, TableRoots } from '@laketender/security/table-roots';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { fileNameOf, type Storage } from '@laketender/storage/storage';
import { Store } from '@laketender/store/store';
import { columnNameOf } from '@laketender/table-format/record/column-types';
import { createTable, isTable } from '@laketender/table-format/write/create-table';
import { ConflictException, Inject, Injectable, UnprocessableEntityException } from '@nestjs/common';
import { mayHave, ownerFor } from '../auth/teams.ts';
import { CatalogSyncsService } from '../metastores/catalog-syncs.service.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';
import { TablePolicies } from '../profiles/table-policies.ts';
import { checkOutsideTables, TABLE_TYPES, usualLockOf } from '../tables/new-tables.ts';
import { TablesService } from '../tables/tables.service.ts';
import type { DerivedDefinition } from './designer.ts';
import { StepGraph } from './graph.ts';

export type Placement = Omit<NewPipeline['target'], 'key' | 'partitionBy'>;

/** The Hudi tables that projections and pipelines write to. */
@Injectable()
export class DerivedTables {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
    private readonly tables: TablesService,
    private readonly policies: TablePolicies,
    private readonly syncs: CatalogSyncsService,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  /**
   * Returns a default path for a projection: in the configured projections folder, or else beside the first
   * source.
   */
  async folderFor(name: string, { sources }: DerivedDefinition): Promise<string> {
    const parent = this.options.projectionsFolder ?? sources[0]!.location.replace(/[^/]+$/, '_projections');
    const path = `${parent}/${columnNameOf(name).slice(0, 40)}-${randomUUID().slice(0, 8)}`;
    return this.roots.resolve(path).catch((error: unknown) => {
      if (!(error instanceof OutsideRootsError)) throw error;
      throw new UnprocessableEntityException(
        `${parent} is outside LAKETENDER_TABLE_ROOTS. Give the projection a \`path\`.`,
      );
    });
  }

  /** Creates and registers the table, and returns its id. All checks run before anything is created. */
  async create(
    name: string,
    definition: DerivedDefinition,
    placement: Placement,
    caller: Caller,
  ): Promise<string> {
    const {
      profile = 'olap',
      overrides,
      pool,
      type = 'mor',
      tableVersion: version = DEFAULT_TABLE_VERSION,
    } = placement;
    const path = await this.tables.placeFor(placement.path, caller);
    const storage = openWritableStorage(path);
    await this.checkVacant(storage, definition);
    const { key, partitionBy, schema } = definition;
    const lock = placement.lock ?? usualLockOf(path);
    const index = partitionBy.length > 0 ? 'GLOBAL_BLOOM' : 'BLOOM';
    const registration = newTableSchema.parse({
      path,
      name,
      profile,
      overrides,
      pool,
      lock,
      writer: { index },
      owner: ownerFor(caller, placement.owner ?? (await this.ownerOf(definition))),
    });
    await Promise.all([
      this.tables.check(path, registration, caller),
      this.policies.checkChange(undefined, registration, caller),
      this.syncs.check(placement.catalog, caller),
    ]);
    const design = { name, type: TABLE_TYPES[type], version, key, partitionBy, schema, index };
    if (!(await createTable(storage, design, { lock: await this.roots.resolveLock(lock) })))
      throw new ConflictException(`A table has just been created at ${path}.`);
    const { id } = await this.tables
      .register(registration, caller, 'created')
      .catch(async (error: unknown) => {
        await this.erase(path);
        throw error;
      });
    await this.syncs.declare(id, placement.catalog);
    return id;
  }

  async checkErasable(path: string, caller: Caller): Promise<void> {
    const inner = await this.store.tablePaths.anyTableBelow(path);
    if (inner)
      throw new ConflictException(
        `${mayHave(caller, inner.owner) ? `The table ${inner.name}` : "Another team's table"} lies inside ${path}, and would be deleted with it.`,
      );
  }

  /**
   * Deletes a table's whole folder. Use it only on a folder that was empty until Laketender created the
   * table.
   */
  async erase(path: string): Promise<void> {
    const real = await this.roots.resolveTable(path);
    await openWritableStorage(real.replace(/\/[^/]+$/, '') || '/').deleteFolder(fileNameOf(real));
  }

  /**
   * Returns the team that owns all the sources. Returns null if the owners differ, since one team would
   * otherwise see the others' rows by default.
   */
  private async ownerOf({ sourceRows }: DerivedDefinition): Promise<string | null> {
    const owners = await this.store.tables.ownersOf(sourceRows.map(({ tableId }) => tableId));
    return owners.length === 1 ? (owners[0] ?? null) : null;
  }

  /**
   * Refuses a folder that is a table or lies inside one. A refresh deletes every row that its SQL does not
   * return, so it must never take over an existing table.
   */
  private async checkVacant(storage: Storage, { sourceRows }: DerivedDefinition): Promise<void> {
    const path = storage.location;
    const known = await this.store.tables.find({ path });
    const steps = known ? await this.store.derivations.graph() : [];
    if (known && new StepGraph(steps).feeds(known.id, sourceRows))
      throw new ConflictException(
        `${known.name} is upstream of this step, so writing to it would make a cycle.`,
      );
    if (known ?? (await isTable(storage)))
      throw new ConflictException(`${path} is a table already. A derived table needs an empty folder.`);
    await checkOutsideTables(this.store, path);
  }
}
