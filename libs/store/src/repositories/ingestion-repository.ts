import { ingestionSettingsSchema, type ComparisonRequest } from '@laketender/contracts/ingestions';
import { z } from 'zod';
import { Prisma } from '../generated/client.ts';
import type { IngestionRow, TableRow } from '../rows/models.ts';
import { derivationsOf, tablesOf, type TeamScope } from '../sql/visibility.ts';
import { storableJson } from '../text/storable.ts';
import { Repository, type PageRange } from './repository.ts';
import { ScheduleRepository } from './schedule-repository.ts';

export type DetailedIngestion = IngestionRow & {
  table: Pick<TableRow, 'id' | 'name' | 'path'>;
  deadLetters: number;
};

type IngestionKey = Pick<IngestionRow, 'id' | 'tableId'>;

interface IngestionDefinition {
  /** The source, as `StoredSecrets.encryptSource` returns it. */
  source: object;
  settings: z.infer<typeof ingestionSettingsSchema>;
}

/** The settings of ingestions. */
export class IngestionRepository extends Repository {
  private readonly schedules = new ScheduleRepository(this.db, this.announce);

  /** Returns the new ingestion's id, or undefined if the name is taken. */
  async create(
    data: Pick<IngestionRow, 'name' | 'tableId' | 'paused' | 'createdBy'> & IngestionDefinition,
  ): Promise<string | undefined> {
    const [row] = await this.db.ingestion.createManyAndReturn({
      data,
      skipDuplicates: true,
      select: { id: true },
    });
    this.announce('ingestion', data.tableId);
    this.announce('slot-watch');
    return row?.id;
  }

  async hasName(name: string): Promise<boolean> {
    return (await this.db.ingestion.count({ where: { name } })) > 0;
  }

  async anyWritesTo(tableId: string): Promise<boolean> {
    return (await this.db.ingestion.count({ where: { tableId } })) > 0;
  }

  async find(id: string): Promise<DetailedIngestion | undefined> {
    const [row] = await this.detailsOf({ id });
    return row;
  }

  /** Lists one page of the teams' ingestions by name, or all of them. */
  list(teams: TeamScope, range?: PageRange): Promise<DetailedIngestion[]> {
    return this.detailsOf({ name: { gt: range?.after }, table: tablesOf(teams) }, range?.take);
  }

  /** The ingestions that write to the sources of these derived tables, or of all, that the teams may see. */
  upstreamOf(derivationIds: string[] | undefined, teams: TeamScope): Promise<DetailedIngestion[]> {
    const derivation = { ...derivationsOf(teams), ...(derivationIds && { id: { in: derivationIds } }) };
    return this.detailsOf({ table: { readers: { some: { derivation } } } });
  }

  withReplicationSlots(): Promise<IngestionRow[]> {
    return this.db.ingestion.findMany({ where: { source: { path: ['kind'], equals: 'postgres' } } });
  }

  /**
   * Changes an ingestion, and ends the backoff from an earlier failure. A new definition restarts its
   * process.
   */
  async change(
    { id, tableId }: IngestionKey,
    paused: boolean | undefined,
    definition: IngestionDefinition | undefined,
  ): Promise<void> {
    await this.db.ingestion.updateMany({
      where: { id },
      data: { ...definition, version: definition && { increment: 1 }, paused, notBefore: null },
    });
    this.announce('ingestion', tableId);
    await this.schedules.requestEvent(tableId);
  }

  /** Restarts the ingestion's process, which then finds the request. */
  async requestComparison({ id, tableId }: IngestionKey, request: ComparisonRequest): Promise<void> {
    await this.db.ingestion.updateMany({
      where: { id },
      data: { request: storableJson(request), version: { increment: 1 }, notBefore: null },
    });
    this.announce('ingestion', tableId);
  }

  async saveWarning({ id, tableId }: IngestionKey, warning: string | null): Promise<void> {
    await this.db.ingestion.updateMany({ where: { id }, data: { warning } });
    await this.schedules.requestEvent(tableId);
  }

  async pause(id: string): Promise<void> {
    await this.db.ingestion.updateMany({ where: { id }, data: { paused: true } });
  }

  async isRunning(id: string): Promise<boolean> {
    return (await this.db.ingestion.count({ where: { id, holder: { not: null } } })) > 0;
  }

  async delete({ id, tableId }: IngestionKey): Promise<void> {
    await this.db.ingestion.deleteMany({ where: { id } });
    await this.schedules.requestEvent(tableId);
  }

  private async detailsOf(where: Prisma.IngestionWhereInput, take?: number): Promise<DetailedIngestion[]> {
    const include = {
      table: { select: { id: true, name: true, path: true } },
      _count: { select: { deadLetters: true } },
    } as const;
    const rows = await this.db.ingestion.findMany({ where, orderBy: { name: 'asc' }, take, include });
    return rows.map(({ _count, ...row }) => ({ ...row, deadLetters: _count.deadLetters }));
  }
}
