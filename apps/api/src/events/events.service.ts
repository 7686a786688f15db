import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '@laketender/common/errors';
import {
  alertSchema,
  eventTypeSchema,
  type Alert,
  type AlertQuery,
  type Event,
  type EventQuery,
} from '@laketender/contracts/events';
import type { Page } from '@laketender/contracts/paging';
import type { EventRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import { HttpException, Inject, Injectable } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import type { Identity } from '../auth/access.ts';
import { ownerOf } from '../auth/request-context.ts';
import type { Teams } from '../auth/teams.ts';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { Shutdown } from '../lifecycle/shutdown.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';

const POLL_MS = 500;
const KEEP_ALIVE_MS = 15_000;
/** How long a stream stays open. The client then reconnects, which is when a revoked token stops working. */
const STREAM_MS = 300_000;
const MAX_STREAMS = 200;
const MAX_STREAMS_PER_CALLER = 50;

@Injectable()
export class EventsService {
  /** The caller of each open stream. */
  private readonly streams: string[] = [];

  constructor(
    private readonly store: Store,
    private readonly shutdown: Shutdown,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  async list({ cursor, table, owner, limit }: EventQuery, caller: Teams): Promise<Page<Event>> {
    const range = { after: BigInt(cursor || 0), take: limit };
    const items = (await this.store.events.list({ table, owner }, caller.teams, range)).map(toEvent);
    return { items, next: items.length === limit ? (items.at(-1)?.id ?? null) : null };
  }

  /** Answers with server-sent events. */
  async stream(query: EventQuery, identity: Identity, reply: FastifyReply): Promise<void> {
    const caller = ownerOf(identity);
    this.admit(caller, identity);
    try {
      await this.serve(query, identity, reply);
    } finally {
      this.streams.splice(this.streams.indexOf(caller), 1);
    }
  }

  /**
   * Limits the open streams, so that no caller can take them all. An admin who is not confined to teams is
   * served even when the replica is at its limit.
   */
  private admit(caller: string, { role, teams }: Identity): void {
    if (this.streams.filter((each) => each === caller).length >= MAX_STREAMS_PER_CALLER)
      throw new HttpException(`One caller can have ${MAX_STREAMS_PER_CALLER} streams on a replica.`, 429);
    if (this.streams.length >= MAX_STREAMS && (role !== 'admin' || teams))
      throw new HttpException(`This replica already serves ${MAX_STREAMS} streams.`, 429);
    this.streams.push(caller);
  }

  private async serve(query: EventQuery, caller: Teams, reply: FastifyReply): Promise<void> {
    const cursor = query.cursor || String(await this.store.events.lastId());
    const { raw } = reply.hijack();
    for (const [name, value = ''] of Object.entries(reply.getHeaders())) raw.setHeader(name, value);
    raw.writeHead(200, {
      'content-type': 'text/event-stream',
      'cache-control': 'no-store',
      'x-accel-buffering': 'no',
    });
    const ended = new AbortController();
    const end = (): void => ended.abort();
    const limit = setTimeout(end, STREAM_MS);
    raw.once('close', end);
    this.shutdown.signal.addEventListener('abort', end, ended);
    try {
      await this.follow({ ...query, cursor }, caller, raw, ended.signal);
    } catch (error) {
      if (!ended.signal.aborted) this.options.log.warn(`A stream of events broke off: ${messageOf(error)}`);
    } finally {
      clearTimeout(limit);
      raw.end();
    }
  }

  async alerts({ state, table, owner, cursor, limit }: AlertQuery, caller: Teams): Promise<Page<Alert>> {
    const rows = await this.store.alerts.list(
      { state, table, owner },
      caller.teams,
      pageRangeOf({ cursor, limit }, z.uuid()),
    );
    const alerts = rows.map((row) =>
      alertSchema.parse({
        ...row,
        owner: row.table.owner,
        openedAt: row.openedAt.toISOString(),
        resolvedAt: row.resolvedAt?.toISOString() ?? null,
      }),
    );
    return toPage(alerts, limit, ({ id }) => id);
  }

  private async follow(
    query: EventQuery,
    caller: Teams,
    response: ServerResponse,
    signal: AbortSignal,
  ): Promise<void> {
    let { cursor } = query;
    for (let sentAt = -Infinity; !signal.aborted;) {
      const { items, next } = await this.list({ ...query, cursor }, caller);
      cursor = items.at(-1)?.id ?? cursor;
      const frames = items.map(
        (event) => `id: ${event.id}\nevent: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`,
      );
      if (frames.length > 0 || performance.now() - sentAt > KEEP_ALIVE_MS) {
        sentAt = performance.now();
        // A frame with only an id keeps proxies from closing the connection, and tells the client where to
        // resume.
        if (!response.write(frames.join('') || `id: ${cursor}\n\n`))
          await once(response, 'drain', { signal });
      }
      if (next === null) await sleep(POLL_MS, undefined, { signal });
    }
  }
}

export function toEvent({ id, type, at, tableId, tableName, owner, subject, summary }: EventRow): Event {
  return {
    id: String(id),
    type: eventTypeSchema.parse(type),
    at: at.toISOString(),
    table: { id: tableId, name: tableName },
    owner,
    subject,
    summary,
  };
}
