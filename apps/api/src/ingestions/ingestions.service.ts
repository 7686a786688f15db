import { randomUUID } from 'node:crypto';
import { messageOf } from '@laketender/common/errors';
import type { DatabaseConnection, Source, SourceTable } from '@laketender/contracts/ingestion-sources';
import {
  ingestionSettingsSchema,
  newIngestionSchema,
  type ComparisonRequest,
  type Ingestion,
  type IngestionChange,
  type NewIngestion,
} from '@laketender/contracts/ingestions';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { OutboundHosts } from '@laketender/security/outbound-hosts';
import { checkHosts, decoderOf, dropSlot, listTables } from '@laketender/sources/open';
import { isUniqueViolation } from '@laketender/store/rows';
import { storableJson } from '@laketender/store/storable';
import { Store } from '@laketender/store/store';
import { parseColumnType } from '@laketender/table-format/record/column-types';
import {
  ConflictException,
  ForbiddenException,
  Injectable,
  NotFoundException,
  UnprocessableEntityException,
} from '@nestjs/common';
import { tablesOf, type Teams } from '../auth/teams.ts';
import { keyAfter, toPage } from '../http/paging.ts';
import { holdsWithin } from '../http/waiting.ts';
import { changedSource } from './source-settings.ts';
import { Targets } from './targets.ts';
import { toIngestion, WITH_DETAILS, type DetailedIngestion } from './to-ingestion.ts';

/** An ingestion's process on a worker ends within this time of being paused. */
const STOP_WAIT_MS = 30_000;

@Injectable()
export class IngestionsService {
  constructor(
    private readonly store: Store,
    private readonly outbound: OutboundHosts,
    private readonly targets: Targets,
  ) {}

  async create(ingestion: NewIngestion, caller: Caller): Promise<Ingestion> {
    const { name, source, target, paused } = ingestion;
    const taken = new ConflictException(`An ingestion is already named "${name}".`);
    if (await this.exists(name)) throw taken;
    this.check(source, target.columns);
    const tableId = await this.targets.prepare(ingestion, caller);
    const settings = ingestionSettingsSchema.parse({ ...target, ...ingestion });
    const { id } = await this.store.db.ingestion
      .create({
        data: {
          name,
          tableId,
          paused,
          source: this.store.secrets.encryptSource(source),
          settings,
          createdBy: caller.name,
        },
      })
      .catch((error: unknown) => Promise.reject(isUniqueViolation(error) ? taken : (error as Error)));
    this.store.announce('ingestion', tableId);
    this.store.announce('slot-watch');
    return this.get(id);
  }

  async exists(name: string): Promise<boolean> {
    return (await this.store.db.ingestion.count({ where: { name } })) > 0;
  }

  async list({ cursor, limit }: PageQuery, caller: Teams): Promise<Page<Ingestion>> {
    const where = { name: { gt: keyAfter(cursor, newIngestionSchema.shape.name) }, table: tablesOf(caller) };
    const rows = await this.store.db.ingestion.findMany({
      where,
      orderBy: { name: 'asc' },
      take: limit + 1,
      ...WITH_DETAILS,
    });

    return toPage(rows.map(toIngestion), limit, ({ name }) => name);
  }

  async get(id: string): Promise<Ingestion> {
    return toIngestion(await this.row(id));
  }

  /**
   * Changes an ingestion. Its process restarts with the new settings, and does not wait for the backoff from
   * an earlier failure.
   */
  async change(
    id: string,
    { paused, source: given, ...changed }: IngestionChange,
    { role }: Caller,
  ): Promise<Ingestion> {
    const row = await this.row(id);
    if (given && role !== 'admin')
      throw new ForbiddenException('Only an admin may change the source of an ingestion.');
    const source = changedSource(this.store.secrets.decryptSource(row.source), given ?? {});
    const settings = ingestionSettingsSchema.parse({
      ...ingestionSettingsSchema.parse(row.settings),
      ...changed,
    });
    if (given ?? changed.columns) this.check(source, settings.columns);
    const isChanged = given !== undefined || Object.keys(changed).length > 0;
    const data = isChanged
      ? { source: this.store.secrets.encryptSource(source), settings, version: { increment: 1 } }
      : {};
    await this.store.db.ingestion.updateMany({ where: { id }, data: { ...data, paused, notBefore: null } });
    this.store.announce('ingestion', row.tableId);
    await this.store.schedules.requestEvent(row.tableId);
    return this.get(id);
  }

  /**
   * Requests a comparison with the source. The ingestion's process restarts and picks up the request. A copy
   * that is already requested also serves as a reconciliation.
   */
  async compare(
    id: string,
    wanted: Pick<ComparisonRequest, 'kind' | 'removeOtherRows'>,
    { name, role }: Caller,
  ): Promise<Ingestion> {
    const ingestion = await this.get(id);
    if (!['postgres', 'mysql'].includes(ingestion.source.kind))
      throw new UnprocessableEntityException(
        'Only an ingestion from a database can be compared with its source.',
      );
    if (wanted.removeOtherRows && role !== 'admin')
      throw new ForbiddenException("Only an admin may delete other writers' rows.");
    if (ingestion.requested && wanted.kind === 'reconciliation') return ingestion;
    const request: ComparisonRequest = { ...wanted, id: randomUUID(), by: name };
    await this.store.db.ingestion.updateMany({
      where: { id },
      data: { request: storableJson(request), version: { increment: 1 }, notBefore: null },
    });
    this.store.announce('ingestion', ingestion.table.id);
    return this.get(id);
  }

  async remove(id: string, force: boolean): Promise<void> {
    const row = await this.row(id);
    const source = this.store.secrets.decryptSource(row.source);
    if (source.kind === 'postgres') {
      const advice = 'The ingestion is paused. Try again, or add force=true and drop the slot yourself.';
      const hasEnded = await this.stop(id);
      if (!hasEnded && !force)
        throw new ConflictException(
          `Its process has not ended, and could recreate the replication slot. ${advice}`,
        );
      try {
        checkHosts(source, this.outbound);
        await dropSlot(source, id);
      } catch (error) {
        if (!force)
          throw new ConflictException(
            `Its replication slot cannot be dropped. ${messageOf(error)} ${advice}`,
          );
      }
    }
    await this.store.db.ingestion.deleteMany({ where: { id } });
    await this.store.schedules.requestEvent(row.tableId);
  }

  async tablesOf(connection: DatabaseConnection): Promise<Page<SourceTable>> {
    checkHosts(connection, this.outbound);
    return { items: await listTables(connection), next: null };
  }

  async row(id: string): Promise<DetailedIngestion> {
    const row = await this.store.db.ingestion.findUnique({ where: { id }, ...WITH_DETAILS });
    if (!row) throw new NotFoundException(`No ingestion has the id ${id}.`);
    return row;
  }

  private check(source: Source, columns: Record<string, string> = {}): void {
    checkHosts(source, this.outbound);
    decoderOf(source);
    Object.values(columns).forEach(parseColumnType);
  }

  /** Pauses the ingestion and waits for its process. Returns whether the process has ended in time. */
  private async stop(id: string): Promise<boolean> {
    await this.store.db.ingestion.updateMany({ where: { id }, data: { paused: true } });
    return holdsWithin(STOP_WAIT_MS, async () => {
      const where = { id, holder: { not: null } };
      return (await this.store.db.ingestion.count({ where })) === 0;
    });
  }
}
