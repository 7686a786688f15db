import type { ConsumerRow, DerivationRow } from '../rows/models.ts';
import { databaseNow, uuids } from '../sql/statements.ts';
import { Repository, type PageRange } from './repository.ts';
import { ScheduleRepository } from './schedule-repository.ts';

/** A derived table's checkpoint never expires. It is deleted with the derived table, or by an operator. */
const NEVER = new Date('9999-01-01');

export type DerivationKey = Pick<DerivationRow, 'kind' | 'id'>;

/** The checkpoints of tables' incremental readers, which hold back cleaning and archival. */
export class ConsumerRepository extends Repository {
  private readonly schedules = new ScheduleRepository(this.db, this.announce);

  find(tableId: string, name: string): Promise<ConsumerRow | null> {
    return this.db.consumer.findUnique({ where: { tableId_name: { tableId, name } } });
  }

  list(tableId: string, exceptNames: string[], { after, take }: PageRange): Promise<ConsumerRow[]> {
    return this.db.consumer.findMany({
      where: { tableId, name: { gt: after, notIn: exceptNames } },
      orderBy: { name: 'asc' },
      take,
    });
  }

  /** The consumers of these tables that have not expired by `at`. */
  unexpiredOf(ids: string[], at: Date): Promise<ConsumerRow[]> {
    return this.db.$queryRaw`
        SELECT * FROM consumers WHERE "tableId" = ANY (${uuids(ids)}) AND "expiresAt" > ${at}`;
  }

  /** The earliest checkpoint of the table's consumers that have not expired. */
  async earliestCheckpointOf(tableId: string): Promise<string | undefined> {
    const where = { tableId, expiresAt: { gt: await databaseNow(this.db) } };
    return (await this.db.consumer.findFirst({ where, orderBy: { instant: 'asc' } }))?.instant;
  }

  /** Call it in a transaction. Returns undefined if the table is not registered. */
  async save(consumer: ConsumerRow): Promise<ConsumerRow | undefined> {
    return (await this.schedules.requestDecision(consumer.tableId)) === 0 ? undefined : this.upsert(consumer);
  }

  /**
   * Sets a derived table's checkpoint on a source, so that the cleaner keeps the source's files from
   * `instant` on.
   */
  async saveForDerivation(derivation: DerivationKey, tableId: string, instant: string): Promise<void> {
    await this.upsert({
      tableId,
      name: consumerNameOf(derivation),
      instant: instant.padStart(14, '0'),
      expiresAt: NEVER,
      updatedAt: new Date(),
    });
    await this.schedules.requestDecision(tableId);
  }

  /** Returns whether the consumer existed. */
  async delete(tableId: string, name: string): Promise<boolean> {
    const { count } = await this.db.consumer.deleteMany({ where: { tableId, name } });
    if (count > 0) await this.schedules.requestDecision(tableId);
    return count > 0;
  }

  async deleteOfDerivation(derivation: DerivationKey): Promise<void> {
    await this.db.consumer.deleteMany({ where: { name: consumerNameOf(derivation) } });
  }

  private upsert({ tableId, name, ...data }: ConsumerRow): Promise<ConsumerRow> {
    return this.db.consumer.upsert({
      where: { tableId_name: { tableId, name } },
      create: { tableId, name, ...data },
      update: data,
    });
  }
}

/** The name by which a derived table is a consumer of its sources. */
export function consumerNameOf({ kind, id }: DerivationKey): string {
  return `${kind} ${id}`;
}
