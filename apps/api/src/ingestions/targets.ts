import type { Source } from '@laketender/contracts/ingestion-sources';
import type { IngestionTarget, NewIngestion } from '@laketender/contracts/ingestions';
import { DEFAULT_TABLE_VERSION } from '@laketender/contracts/table-features';
import { newTableSchema } from '@laketender/contracts/tables';
import type { Caller } from '@laketender/contracts/tokens';
import { TableRoots } from '@laketender/security/table-roots';
import { orderingProblemIn } from '@laketender/sources/database/target';
import { describeTable } from '@laketender/sources/open';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { toTableSettings } from '@laketender/store/rows/conversions';
import { Store } from '@laketender/store/store';
import type { TableConfig } from '@laketender/table-format/properties/table-config';
import { positionOfColumn } from '@laketender/table-format/record/column-types';
import { KeyGenerator, typeAt } from '@laketender/table-format/record/key-generator';
import { emptySchema, evolveSchema } from '@laketender/table-format/record/schema-evolution';
import { openTable } from '@laketender/table-format/table/hudi-table';
import {
  createTable,
  isTable,
  planTable,
  type NewTable,
  type TableDesign,
} from '@laketender/table-format/write/create-table';
import { declaredIndexOf, type WriteIndex } from '@laketender/table-format/write/index-declaration';
import {
  assertAsDesigned,
  checkWritable,
  movesKeys,
  takesPartialUpdates,
} from '@laketender/table-format/write/writable';
import {
  ConflictException,
  ForbiddenException,
  Injectable,
  UnprocessableEntityException,
} from '@nestjs/common';
import { ownerFor } from '../auth/teams.ts';
import { CatalogSyncsService } from '../metastores/catalog-syncs.service.ts';
import { TablePolicies } from '../profiles/table-policies.ts';
import { checkNameIsFree } from '../tables/names.ts';
import { checkOutsideTables, columnsIn, TABLE_TYPES, usualLockOf } from '../tables/new-tables.ts';
import { TablesService } from '../tables/tables.service.ts';

type Described = Awaited<ReturnType<typeof describeTable>> | undefined;

/** The tables that ingestions write to. */
@Injectable()
export class Targets {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
    private readonly tables: TablesService,
    private readonly policies: TablePolicies,
    private readonly syncs: CatalogSyncsService,
  ) {}

  /**
   * Creates and registers the target table, unless that is already done, and returns its id. All checks run
   * before anything is created.
   */
  async prepare(ingestion: NewIngestion, caller: Caller): Promise<string> {
    const { catalog } = ingestion.target;
    await this.syncs.check(catalog, caller);
    const id = await this.createOrAdopt(ingestion, caller);
    await this.syncs.declare(id, catalog);
    return id;
  }

  private async createOrAdopt(
    { name: ownName, source, target }: NewIngestion,
    caller: Caller,
  ): Promise<string> {
    const path = await this.tables.placeFor(target.path, caller);
    const storage = openWritableStorage(path);
    const exists = await isTable(storage);
    if (exists && caller.role !== 'admin')
      throw new ForbiddenException('Only an admin may ingest into a table that exists.');
    const row = await this.store.tables.find({ path });
    if (row && (await this.store.derivations.isDerived(row.id)))
      throw new ConflictException(
        `${row.name} is a derived table, whose next refresh would delete these rows.`,
      );
    if (!exists) await checkOutsideTables(this.store, path);
    const known = row && toTableSettings(row);
    const lock = known?.lock ?? target.lock ?? (exists ? undefined : usualLockOf(path));
    if (!lock)
      throw new UnprocessableEntityException(
        `${path} is a table already. Declare its writers' lock as target.lock.`,
      );
    const writer = { ...known?.writer, index: target.index ?? known?.writer.index };
    const { name = ownName, profile = 'olap', overrides, pool } = target;
    const owner = row ? row.owner : ownerFor(caller, target.owner);
    const registration = newTableSchema.parse({ path, name, profile, overrides, pool, lock, writer, owner });
    await this.tables.check(path, { lock, writer }, caller, known?.writer);
    if (!row)
      await Promise.all([
        checkNameIsFree(this.store, name),
        this.policies.checkChange(undefined, registration, caller),
      ]);

    const described =
      source.kind === 'postgres' || source.kind === 'mysql' ? await describeTable(source) : undefined;
    if (exists) {
      const table = await openTable(path, writer);
      await checkWritable(table);
      assertAsDesigned(path, table.config, designOf(target));
      checkFit(source, described, table.config, await declaredIndexOf(table, { ...target, ...writer }));
    } else {
      const design = newDesignOf(name, source, target, described);
      const { config, index } = await planTable(storage, design);
      checkFit(source, described, config, index);
      await createTable(storage, design, { lock: await this.roots.resolveLock(lock) });
      registration.writer.index = index.index;
    }
    if (!row) return (await this.tables.register(registration, caller, exists ? undefined : 'created')).id;
    const change = { lock, writer: registration.writer, profile: target.profile, overrides, pool };
    return (await this.tables.change(row.id, change, caller)).id;
  }
}

function designOf({
  key,
  partitionBy,
  ordering,
  type,
  tableVersion,
  partialUpdates,
}: IngestionTarget): Partial<TableDesign> {
  return {
    key: columnsIn(key),
    partitionBy: columnsIn(partitionBy),
    ordering,
    type: type && TABLE_TYPES[type],
    version: tableVersion,
    partialUpdates,
  };
}

function newDesignOf(name: string, source: Source, target: IngestionTarget, described: Described): NewTable {
  const {
    key = described?.key,
    partitionBy = [],
    type = 'MERGE_ON_READ',
    version = DEFAULT_TABLE_VERSION,
    ...rest
  } = designOf(target);
  if (!key) throw new UnprocessableEntityException('A new table needs a target.key.');
  const { buckets, bucketFields } = target;
  const index = target.index ?? (canMove(source, key, partitionBy) ? 'GLOBAL_BLOOM' : 'BLOOM');
  return { ...rest, name, key, partitionBy, type, version, index, buckets, bucketFields };
}

/**
 * Whether rows can move between partitions. A change event can move its row to another partition, and a
 * delete need not name the row's partition.
 */
function canMove(source: Source, key: string[], partitionBy: string[]): boolean {
  const hasChanges = 'envelope' in source ? source.envelope !== 'plain' : source.kind !== 'sample';
  return hasChanges && partitionBy.some((name) => !key.includes(name));
}

function checkFit(source: Source, described: Described, config: TableConfig, index: WriteIndex): void {
  const { recordKeyFields, partitionFields, orderingFields } = config;
  if (!movesKeys(config, index) && canMove(source, recordKeyFields, partitionFields)) {
    throw new UnprocessableEntityException(
      `Under the index ${index.index}, a row whose ${partitionFields.join(', ')} changes would stay in its old partition too. ` +
        'Change events need a global index, such as GLOBAL_BLOOM, unless the key holds the partition columns.',
    );
  }
  if (!described) return;
  if (takesPartialUpdates(config))
    throw new UnprocessableEntityException(
      'A table with partial updates takes a null for no change, so it could not follow a database.',
    );
  const disorder = orderingProblemIn(described.columns, orderingFields);
  if (disorder)
    throw new UnprocessableEntityException(
      `In the source table, ${disorder}. Leave out target.ordering: a database's changes come in order.`,
    );
  const { fields } = evolveSchema(emptySchema(config.name), described.columns, {
    widensDecimals: false,
    pinned: [],
  });
  const missing = [...recordKeyFields, ...partitionFields, ...orderingFields].find(
    (name) => !typeAt(fields, name),
  );
  if (missing !== undefined)
    throw new UnprocessableEntityException(`The source table has no column ${missing}.`);
  const key = recordKeyFields.map((name) => ({ name }));
  if (described.key.some((name) => positionOfColumn(key, name) < 0))
    throw new UnprocessableEntityException(
      `The key must hold the source table's primary key, ${described.key.join(', ')}.`,
    );
  new KeyGenerator(config, fields, false);
}
