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
import type { DetailedIngestion } from '@laketender/store/repositories/ingestion-repository';
import { Store } from '@laketender/store/store';
import { parseColumnType } from '@laketender/table-format/record/column-types';
import {
  ConflictException,
  ForbiddenException,
  Injectable,
  NotFoundException,
  UnprocessableEntityException,
} from '@nestjs/common';
import type { Teams } from '../auth/teams.ts';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { becomesTrueWithin } from '../http/waiting.ts';
import { changedSource } from './source-settings.ts';
import { Targets } from './targets.ts';
import { toIngestion } from './to-ingestion.ts';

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
    const id = await this.store.ingestions.create({
      name,
      tableId,
      paused,
      source: this.store.secrets.encryptSource(source),
      settings,
      createdBy: caller.name,
    });
    if (id === undefined) throw taken;
    return this.get(id);
  }

  exists(name: string): Promise<boolean> {
    return this.store.ingestions.hasName(name);
  }

  async list({ cursor, limit }: PageQuery, caller: Teams): Promise<Page<Ingestion>> {
    const rows = await this.store.ingestions.list(
      caller.teams,
      pageRangeOf({ cursor, limit }, newIngestionSchema.shape.name),
    );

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
    const definition = isChanged ? { source: this.store.secrets.encryptSource(source), settings } : undefined;
    await this.store.ingestions.change(row, paused, definition);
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
    await this.store.ingestions.requestComparison({ id, tableId: ingestion.table.id }, request);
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
    await this.store.ingestions.delete(row);
  }

  async tablesOf(connection: DatabaseConnection): Promise<Page<SourceTable>> {
    checkHosts(connection, this.outbound);
    return { items: await listTables(connection), next: null };
  }

  async row(id: string): Promise<DetailedIngestion> {
    const row = await this.store.ingestions.find(id);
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
    await this.store.ingestions.pause(id);
    return becomesTrueWithin(STOP_WAIT_MS, async () => !(await this.store.ingestions.isRunning(id)));
  }
}
