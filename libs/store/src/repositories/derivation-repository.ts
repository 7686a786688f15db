import type { DerivedKind } from '@laketender/contracts/derived';
import { Prisma } from '../generated/client.ts';
import type { DerivationRow, DerivationSourceRow, TableRow } from '../rows/models.ts';
import { derivationCalled } from '../sql/keys.ts';
import { nullableJson } from '../sql/statements.ts';
import { derivationsOf, type TeamScope } from '../sql/visibility.ts';
import { ConsumerRepository, type DerivationKey } from './consumer-repository.ts';
import { Repository, type PageRange } from './repository.ts';
import { ScheduleRepository } from './schedule-repository.ts';

const BY_NAME = { orderBy: { table: { name: 'asc' } } } as const;
const WITH_TABLE = { include: { table: { select: { name: true, path: true, owner: true } } } } as const;
const STATE = { schedule: { select: { health: true } }, observation: { select: { error: true } } } as const;

const WITH_DETAILS = {
  include: {
    table: { select: { id: true, name: true, path: true, pool: true, ...STATE } },
    sources: {
      include: { table: { select: { name: true, ...STATE } } },
      orderBy: { name: 'asc' },
    },
    refreshes: { orderBy: { id: 'desc' }, take: 1 },
  },
} as const;

export type DetailedDerivation = Prisma.DerivationGetPayload<typeof WITH_DETAILS>;

export type DerivationWithTable = DerivationRow & { table: Pick<TableRow, 'name' | 'path' | 'owner'> };

export type DerivationNode = Pick<DerivationRow, 'id' | 'tableId'> & { sources: { tableId: string }[] };

export type DerivationSettings = Partial<
  Pick<DerivationRow, 'paused' | 'gated' | 'liftsMasks' | 'maxStalenessSeconds'>
>;

/** A derived table's SQL, and what its analysis found. */
export interface StoredDefinition extends Pick<
  DerivationRow,
  'sql' | 'key' | 'reads' | 'readsAll' | 'whyFull' | 'nondeterministic'
> {
  sources: Pick<DerivationSourceRow, 'name' | 'tableId' | 'seenAt' | 'seenWriteAt'>[];
}

type NewDerivation = StoredDefinition &
  DerivationSettings &
  Pick<DerivationRow, 'kind' | 'tableId' | 'createdBy'> & { teams: TeamScope };

/** The definitions of projections and pipeline steps. */
export class DerivationRepository extends Repository {
  private readonly consumers = new ConsumerRepository(this.db, this.announce);
  private readonly schedules = new ScheduleRepository(this.db, this.announce);

  create({ sources, ...columns }: NewDerivation): Promise<DerivationRow> {
    return this.db.derivation.create({ data: { ...columns, sources: { createMany: { data: sources } } } });
  }

  /** Sets a new or edited derived table's checkpoints on its sources, and has its first refresh ordered. */
  async subscribe(
    derivation: DerivationKey,
    sources: { tableId: string; keepFrom: string }[],
  ): Promise<void> {
    for (const { tableId, keepFrom } of sources)
      await this.consumers.saveForDerivation(derivation, tableId, keepFrom);
    // An idle table is observed rarely. Its next observation notices that it is now a source.
    await this.schedules.observeSoon(...sources.map(({ tableId }) => tableId));
    this.announce('refresh-order');
  }

  count(): Promise<number> {
    return this.db.derivation.count();
  }

  find(kind: DerivedKind, idOrName: string): Promise<DetailedDerivation | null> {
    return this.db.derivation.findFirst({ where: derivationCalled(kind, idOrName), ...WITH_DETAILS });
  }

  /** The derivation that writes a table, if these teams may see it. */
  writerOf(tableId: string, teams: TeamScope): Promise<DerivationRow | null> {
    return this.db.derivation.findFirst({ where: { tableId, AND: derivationsOf(teams) } });
  }

  async isDerived(tableId: string): Promise<boolean> {
    return (await this.db.derivation.count({ where: { tableId } })) > 0;
  }

  list(kind: DerivedKind, teams: TeamScope, { after, take }: PageRange): Promise<DetailedDerivation[]> {
    return this.db.derivation.findMany({
      where: { kind, table: { name: { gt: after } }, AND: derivationsOf(teams) },
      ...BY_NAME,
      take,
      ...WITH_DETAILS,
    });
  }

  /** The derived tables with these ids, or all, that the teams may see. */
  detailsOf(ids: string[] | undefined, teams: TeamScope): Promise<DetailedDerivation[]> {
    return this.db.derivation.findMany({
      where: { id: ids && { in: ids }, AND: derivationsOf(teams) },
      ...BY_NAME,
      ...WITH_DETAILS,
    });
  }

  allOf(teams: TeamScope): Promise<DerivationWithTable[]> {
    return this.db.derivation.findMany({ where: derivationsOf(teams), ...WITH_TABLE });
  }

  /** The derived tables that read a table, and that the teams may see. */
  readersOf(tableId: string, teams: TeamScope): Promise<DerivationWithTable[]> {
    return this.db.derivation.findMany({
      where: { sources: { some: { tableId } }, AND: derivationsOf(teams) },
      ...BY_NAME,
      ...WITH_TABLE,
    });
  }

  async hasReaders(tableId: string): Promise<boolean> {
    return (await this.db.derivationSource.count({ where: { tableId } })) > 0;
  }

  /** The pipeline steps that write these tables. */
  stepsWriting(tableIds: string[]): Promise<DerivationWithTable[]> {
    return this.db.derivation.findMany({
      where: { kind: 'pipeline', tableId: { in: tableIds } },
      ...WITH_TABLE,
    });
  }

  /** Every derived table, with the tables that it reads. */
  graph(): Promise<DerivationNode[]> {
    return this.db.derivation.findMany({
      select: { id: true, tableId: true, sources: { select: { tableId: true } } },
    });
  }

  /** Like `graph`, and keeps others from changing any sources until the transaction ends. */
  async lockGraph(): Promise<DerivationNode[]> {
    await this.db.$executeRaw`LOCK TABLE derivation_sources IN SHARE ROW EXCLUSIVE MODE`;
    return this.graph();
  }

  /**
   * Stores edited SQL, and deletes the checkpoints on the old sources. Call it in a transaction, then
   * `subscribe`.
   */
  async redefine(row: DerivationRow, { sources, ...columns }: StoredDefinition): Promise<void> {
    const due = { asked: { increment: 1 }, dueAt: row.dueAt ?? new Date(), released: null, failures: 0 };
    await this.db.derivation.update({
      where: { id: row.id },
      data: { ...columns, sources: { deleteMany: {}, createMany: { data: sources } }, ...due },
    });
    await this.consumers.deleteOfDerivation(row);
  }

  /**
   * Changes settings, and ends the backoff from an earlier failure. `author` is given if the SQL was saved
   * too.
   */
  async change(
    row: DerivationRow,
    settings: DerivationSettings,
    author: { teams?: TeamScope } | undefined,
  ): Promise<void> {
    const changesGate = settings.gated !== undefined && settings.gated !== row.gated;
    await this.db.derivation.updateMany({
      where: { id: row.id },
      data: {
        ...settings,
        gateFailure: changesGate ? null : undefined,
        teams: author && nullableJson(author.teams ?? null),
        notBefore: null,
        released: null,
      },
    });
    await this.schedules.requestEvent(row.tableId);
    this.announce('refresh-order');
  }

  async pause(id: string): Promise<void> {
    await this.db.derivation.updateMany({ where: { id }, data: { paused: true } });
  }

  /** Deletes a derivation and its checkpoints, but not its table. Call it in a transaction. */
  async delete(derivation: DerivationKey): Promise<void> {
    await this.db.derivation.deleteMany({ where: { id: derivation.id } });
    await this.consumers.deleteOfDerivation(derivation);
  }
}
