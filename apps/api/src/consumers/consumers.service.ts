import { consumerNameSchema } from '@laketender/contracts';
import type { Checkpoint, Consumer, DerivedKind, Page, PageQuery } from '@laketender/contracts';
import { AT_ONCE, holdOf, Store, type ConsumerRow } from '@laketender/store';
import { Injectable, NotFoundException } from '@nestjs/common';
import { keyAfter, toPage } from '../http/paging.ts';
import { noSuchTable } from '../tables/no-such-table.ts';

/** The steps and projections that read a table, by their names as its consumers. */
type Readers = Map<string, Consumer['derived']>;

@Injectable()
export class ConsumersService {
  constructor(private readonly store: Store) {}

  async list(tableId: string, { cursor, limit }: PageQuery): Promise<Page<Consumer>> {
    if ((await this.store.db.table.count({ where: { id: tableId } })) === 0) throw noSuchTable(tableId);
    const where = { tableId, name: { gt: keyAfter(cursor, consumerNameSchema) } };
    const rows = await this.store.db.consumer.findMany({ where, orderBy: { name: 'asc' }, take: limit + 1 });
    const readers = await this.readersOf(tableId);
    return toPage(
      rows.map((row) => toConsumer(row, readers)),
      limit,
      ({ name }) => name,
    );
  }

  async get(tableId: string, name: string): Promise<Consumer> {
    const row = await this.store.db.consumer.findUnique({ where: { tableId_name: { tableId, name } } });
    if (!row) throw noSuchConsumer(tableId, name);
    return toConsumer(row, await this.readersOf(tableId));
  }

  async save(tableId: string, name: string, { instant, expiresInHours }: Checkpoint): Promise<Consumer> {
    const updatedAt = await this.store.now();
    const data = {
      instant,
      updatedAt,
      expiresAt: new Date(updatedAt.getTime() + expiresInHours * 3_600_000),
    };
    const row = await this.store.db.$transaction(async (tx) => {
      const { count } = await tx.table.updateMany({
        where: { id: tableId },
        data: { nextDecisionAt: AT_ONCE },
      });
      if (count === 0) throw noSuchTable(tableId);
      const where = { tableId_name: { tableId, name } };
      return tx.consumer.upsert({ where, create: { tableId, name, ...data }, update: data });
    });
    return toConsumer(row, await this.readersOf(tableId));
  }

  async remove(tableId: string, name: string): Promise<void> {
    const { count } = await this.store.db.consumer.deleteMany({ where: { tableId, name } });
    if (count === 0) throw noSuchConsumer(tableId, name);
    await this.store.db.table.updateMany({ where: { id: tableId }, data: { nextDecisionAt: AT_ONCE } });
  }

  private async readersOf(tableId: string): Promise<Readers> {
    const rows = await this.store.db.derivation.findMany({
      where: { sources: { some: { tableId } } },
      select: { id: true, kind: true, table: { select: { name: true } } },
    });
    return new Map(
      rows.map((row) => [holdOf(row), { kind: row.kind as DerivedKind, id: row.id, name: row.table.name }]),
    );
  }
}

function noSuchConsumer(tableId: string, name: string): NotFoundException {
  return new NotFoundException(`The table ${tableId} has no consumer "${name}".`);
}

function toConsumer({ name, instant, expiresAt, updatedAt }: ConsumerRow, readers: Readers): Consumer {
  return {
    name,
    instant,
    expiresAt: expiresAt.toISOString(),
    expired: expiresAt <= new Date(),
    updatedAt: updatedAt.toISOString(),
    derived: readers.get(name) ?? null,
  };
}
