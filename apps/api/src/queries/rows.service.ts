import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer, FeedPage, FeedQuery, PreviewQuery } from '@laketender/contracts/queries';
import { sqlText } from '@laketender/contracts/sql';
import { Store } from '@laketender/store/store';
import { orderOf } from '@laketender/table-format/time-travel/point';
import { Injectable, NotFoundException, UnprocessableEntityException } from '@nestjs/common';
import { z } from 'zod';
import type { RequestContext } from '../auth/request-context.ts';
import { TableReader } from '../contents/table-reader.ts';
import { keyAfter } from '../http/paging.ts';
import { Shutdown } from '../lifecycle/shutdown.ts';
import { TablesService } from '../tables/tables.service.ts';
import { QueriesService } from './queries.service.ts';

const POLL_MS = 1000;
/** Each feed's ORDER BY is a total order, so that the pages of a fixed range neither skip nor repeat rows. */
const ORDERS = { changes: 'checkpoint, _hoodie_partition_path, op, after, before', incremental: 'ALL' };
const CURSOR = /^(\d{1,15}) (\d{1,20}) ([ -~]{1,40})$/;

type Feed = keyof typeof ORDERS;

/** Reads one table's rows, through queries that run with the caller's permissions. */
@Injectable()
export class RowsService {
  constructor(
    private readonly store: Store,
    private readonly tables: TablesService,
    private readonly reader: TableReader,
    private readonly queries: QueriesService,
    private readonly shutdown: Shutdown,
  ) {}

  preview(tableId: string, { limit, asOf }: PreviewQuery, context: RequestContext): Promise<Answer> {
    const from = (name: string): string => (asOf === undefined ? name : `as_of('${name}', ${sqlText(asOf)})`);
    return this.query(tableId, `FROM ${from('previewed')} LIMIT ${limit}`, 'previewed', limit, context);
  }

  async feed(feed: Feed, tableId: string, query: FeedQuery, context: RequestContext): Promise<FeedPage> {
    const [, offset = '0', until = query.until, since = await this.startOf(tableId, query)] =
      CURSOR.exec(keyAfter(query.cursor, z.string().regex(CURSOR)) ?? '') ?? [];
    const deadline = performance.now() + query.wait * 1000;
    const mayWait = query.follow === 'true' && until === undefined;
    for (;;) {
      const seen = mayWait ? await this.stateOf(tableId) : '';
      const page = await this.page(
        feed,
        tableId,
        { since, until, offset: Number(offset) },
        query.limit,
        context,
      );
      if (
        !mayWait ||
        page.items.length > 0 ||
        !(await this.awaitChange(tableId, seen, deadline, context.signal))
      )
        return page;
    }
  }

  private async page(
    feed: Feed,
    tableId: string,
    { since, until, offset }: { since: string; until: string | undefined; offset: number },
    limit: number,
    context: RequestContext,
  ): Promise<FeedPage> {
    const times = [since, ...(until === undefined ? [] : [until])].map(sqlText).join(', ');
    const sql = `FROM ${feed}('followed', ${times}) ORDER BY ${ORDERS[feed]} LIMIT ${limit + 1} OFFSET ${offset}`;
    const { columns, rows, truncated, files, ranges } = await this.query(
      tableId,
      sql,
      'followed',
      limit,
      context,
    );
    if (truncated && rows.length === 0)
      throw new UnprocessableEntityException('One row is larger than an answer may be.');
    const { until: end = since, heldBy = null } = ranges[0] ?? {};
    return {
      items: rows.map((row) => Object.fromEntries(columns.map((name, i) => [name, row[i]]))),
      next: truncated ? Buffer.from(`${offset + rows.length} ${end} ${since}`).toString('base64url') : null,
      checkpoint: truncated ? null : end,
      heldBy,
      files,
    };
  }

  private async query(
    tableId: string,
    sql: string,
    name: string,
    maxRows: number,
    context: RequestContext,
  ): Promise<Answer> {
    await this.tables.get(tableId);
    return this.queries.run({ sql, maxRows, standIn: { name, tableId } }, context);
  }

  private async startOf(tableId: string, { since, consumer: name }: FeedQuery): Promise<string> {
    if (since !== undefined || name === undefined) return since ?? '0';
    const consumer = await this.store.consumers.find(tableId, name);
    if (!consumer)
      throw new NotFoundException(
        `The table has no consumer "${name}". Give \`since\`, or set its checkpoint.`,
      );
    return consumer.instant;
  }

  /**
   * Waits for a write to complete or a pending write to disappear. Returns whether that happened by the
   * deadline.
   */
  private async awaitChange(
    tableId: string,
    seen: string,
    deadline: number,
    signal: AbortSignal,
  ): Promise<boolean> {
    while (performance.now() < deadline && !signal.aborted && !this.shutdown.signal.aborted) {
      await sleep(POLL_MS);
      if ((await this.stateOf(tableId)) !== seen) return true;
    }
    return false;
  }

  private stateOf(tableId: string): Promise<string> {
    return this.reader.withTable(
      tableId,
      ({ timeline }) =>
        `${timeline.completedWrites.map(orderOf).sort().at(-1)} ${timeline.pendingWrites[0]?.time}`,
    );
  }
}
