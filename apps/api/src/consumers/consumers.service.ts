import { HOUR } from '@laketender/common/durations';
import { messageOf } from '@laketender/common/errors';
import { consumerNameSchema, type Checkpoint, type Consumer } from '@laketender/contracts/consumers';
import type { DerivedKind } from '@laketender/contracts/derived';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import { problemsOfCheckpoints } from '@laketender/services/doctor/checkpoints';
import { consumerNameOf } from '@laketender/store/repositories/consumer-repository';
import type { ConsumerRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import { wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { Injectable, NotFoundException, UnprocessableEntityException } from '@nestjs/common';
import type { Teams } from '../auth/teams.ts';
import { TableReader } from '../contents/table-reader.ts';
import { noSuchTable } from '../http/no-such-table.ts';
import { pageRangeOf, toPage } from '../http/paging.ts';

/** The steps and projections that read a table, keyed by their consumer names. */
type Readers = Map<string, Consumer['derived']>;

/** The furthest that a writer's wall clock can be ahead of UTC, plus an hour to spare. */
const MAX_ZONE_OFFSET_MS = 15 * HOUR;

@Injectable()
export class ConsumersService {
  constructor(
    private readonly store: Store,
    private readonly reader: TableReader,
  ) {}

  async list(tableId: string, { cursor, limit }: PageQuery, caller: Teams): Promise<Page<Consumer>> {
    if (!(await this.store.tables.exists({ id: tableId }))) throw noSuchTable(tableId);
    const hidden = await this.hiddenFrom(caller, tableId);
    const rows = await this.store.consumers.list(
      tableId,
      hidden,
      pageRangeOf({ cursor, limit }, consumerNameSchema),
    );
    return toPage(await this.toConsumers(tableId, rows), limit, ({ name }) => name);
  }

  async get(tableId: string, name: string, caller: Teams): Promise<Consumer> {
    await this.checkIsVisible(tableId, name, caller);
    const row = await this.store.consumers.find(tableId, name);
    if (!row) throw noSuchConsumer(tableId, name);
    return (await this.toConsumers(tableId, [row]))[0]!;
  }

  async save(
    tableId: string,
    name: string,
    { instant, expiresInHours }: Checkpoint,
    caller: Teams,
  ): Promise<Consumer> {
    await this.checkIsVisible(tableId, name, caller);
    const updatedAt = await this.store.now();
    if (wallTimeOf(instant) > updatedAt.getTime() + MAX_ZONE_OFFSET_MS) {
      throw new UnprocessableEntityException(
        `The checkpoint ${instant} is in the future, so the consumer would miss every write until then.`,
      );
    }
    const expiresAt = new Date(updatedAt.getTime() + expiresInHours * HOUR);
    const row = await this.store.transaction((tx) =>
      tx.consumers.save({ tableId, name, instant, updatedAt, expiresAt }),
    );
    if (!row) throw noSuchTable(tableId);
    return (await this.toConsumers(tableId, [row]))[0]!;
  }

  async remove(tableId: string, name: string, caller: Teams): Promise<void> {
    await this.checkIsVisible(tableId, name, caller);
    if (!(await this.store.consumers.delete(tableId, name))) throw noSuchConsumer(tableId, name);
  }

  private async checkIsVisible(tableId: string, name: string, caller: Teams): Promise<void> {
    if ((await this.hiddenFrom(caller, tableId)).includes(name)) throw noSuchConsumer(tableId, name);
  }

  /** Returns the consumer names of the table's steps and projections that the caller may not see. */
  private async hiddenFrom(caller: Teams, tableId: string): Promise<string[]> {
    if (!caller.teams) return [];
    const all = await this.readersOf(tableId);
    const seen = await this.readersOf(tableId, caller);
    return [...all.keys()].filter((name) => !seen.has(name));
  }

  private async toConsumers(tableId: string, rows: ConsumerRow[]): Promise<Consumer[]> {
    const readers = await this.readersOf(tableId);
    // Only external consumers are checked for problems, since a step or a projection starts over by itself.
    const outside = rows.filter(({ name }) => !readers.has(name));
    const problems = await this.problemsOf(tableId, outside);
    return rows.map((row) => toConsumer(row, readers, problems[outside.indexOf(row)] ?? null));
  }

  /**
   * Returns the problem with each checkpoint, or null. An unreadable table is reported as the problem and
   * does not throw, so that checkpoints can still be saved and read.
   */
  private async problemsOf(tableId: string, rows: ConsumerRow[]): Promise<(string | null)[]> {
    if (rows.length === 0) return [];
    const checkpoints = rows.map(({ instant }) => instant);
    try {
      return await this.reader.withTable(tableId, (table) => problemsOfCheckpoints(table, checkpoints));
    } catch (error) {
      return rows.map(() => `The table cannot be read: ${messageOf(error)}`);
    }
  }

  private async readersOf(tableId: string, caller: Teams = {}): Promise<Readers> {
    const rows = await this.store.derivations.readersOf(tableId, caller.teams);
    return new Map(
      rows.map((row) => [
        consumerNameOf(row),
        { kind: row.kind as DerivedKind, id: row.id, name: row.table.name },
      ]),
    );
  }
}

function noSuchConsumer(tableId: string, name: string): NotFoundException {
  return new NotFoundException(`The table ${tableId} has no consumer "${name}".`);
}

function toConsumer(
  { name, instant, expiresAt, updatedAt }: ConsumerRow,
  readers: Readers,
  problem: string | null,
): Consumer {
  return {
    name,
    instant,
    expiresAt: expiresAt.toISOString(),
    expired: expiresAt <= new Date(),
    problem,
    updatedAt: updatedAt.toISOString(),
    derived: readers.get(name) ?? null,
  };
}
