import type { Page, PageQuery } from '@laketender/contracts/paging';
import type {
  Answer,
  CatalogEntry,
  CatalogQuery,
  Column,
  NewQuery,
  PastQuery,
  Verdict,
} from '@laketender/contracts/queries';
import { queryOrderSchema, type StandIn } from '@laketender/contracts/query-work';
import { sqlName } from '@laketender/contracts/sql';
import { Store } from '@laketender/store/store';
import { viewsOpenTo } from '@laketender/store/visibility';
import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { Audit } from '../audit/audit.ts';
import type { Identity } from '../auth/access.ts';
import { tablesOf } from '../auth/teams.ts';
import { keyAfter, toPage } from '../http/paging.ts';
import { ownerOf, type Asking } from './asking.ts';
import { QueryPool, resultOf } from './query-pool.ts';

export interface Question extends Omit<NewQuery, 'useProjections'> {
  useProjections?: boolean;
  standIn?: StandIn;
  /** Whether to keep the query in the caller's history. */
  isListed?: boolean;
  /** True if the query reads only the names and types of columns, which is not audited. */
  readsNoRows?: boolean;
}

@Injectable()
export class QueriesService {
  constructor(
    private readonly store: Store,
    private readonly pool: QueryPool,
    private readonly audit: Audit,
  ) {}

  /** Runs a query. No row is returned before the read is recorded in the audit log. */
  async ask(question: Question, asking: Asking): Promise<Answer> {
    const { sql, maxRows, standIn, isListed, readsNoRows, useProjections } = question;
    const { identity, address, requestId, signal } = asking;
    const [owner, start] = [ownerOf(identity), performance.now()];
    const principal = { role: identity.role, token: tokenOf(identity), teams: identity.teams };
    const order = { kind: 'sql', sql, maxRows, principal, standIn, useProjections } as const;
    const outcome = await this.pool.run({ order, owner, list: isListed ? owner : undefined }, signal);
    for (const { name, kind } of readsNoRows ? [] : outcome.read) {
      const entry = {
        actor: identity,
        action: `read a ${kind}`,
        target: name,
        detail: sql,
        address,
        requestId,
      };
      await this.audit.add({ ...entry, outcome: outcome.result.kind === 'error' ? 'failed' : 'succeeded' });
    }
    const statuses = identity.role === 'reader' ? { 'unknown-name': 403 } : {};
    const { columns, types, rows, truncated, files, ranges, verdicts } = resultOf(outcome, 'sql', statuses);
    const ms = Math.round(performance.now() - start);
    return { columns, types, rows, truncated, files, ranges, ...originOf(verdicts, useProjections), ms };
  }

  async columnsOf(name: string, asking: Asking, standIn?: StandIn): Promise<Page<Column>> {
    const question = { sql: `FROM ${sqlName(name)} LIMIT 0`, maxRows: 1, standIn, readsNoRows: true };
    const { columns, types } = await this.ask(question, asking);
    return { items: columns.map((column, i) => ({ name: column, type: types[i] ?? '' })), next: null };
  }

  async history(identity: Identity, { cursor, limit }: PageQuery): Promise<Page<PastQuery>> {
    const rows = await this.store.db.query.findMany({
      where: { list: ownerOf(identity), id: { lt: keyAfter(cursor, z.uuid()) } },
      orderBy: { id: 'desc' },
      take: limit + 1,
    });
    const past = rows.map(({ id, order, state, rows, error, createdAt, finishedAt }) => {
      const parsed = queryOrderSchema.parse(order);
      const ms = finishedAt && Math.max(0, finishedAt.getTime() - createdAt.getTime());
      return {
        id,
        sql: 'sql' in parsed ? parsed.sql : '',
        state,
        rows,
        ms,
        error,
        createdAt: createdAt.toISOString(),
      };
    });
    return toPage(past, limit, ({ id }) => id);
  }

  /** Lists the first `limit` tables, views and snapshots (of each kind) whose names contain `search`. */
  async catalog(identity: Identity, { search, limit }: CatalogQuery): Promise<Page<CatalogEntry>> {
    const { db } = this.store;
    const name = { contains: search?.replace(/[\\%_]/g, '\\$&'), mode: 'insensitive' } as const;
    const first = { select: { name: true }, orderBy: { name: 'asc' }, take: limit } as const;
    const table = tablesOf(identity);
    const isReader = identity.role === 'reader';
    const found = {
      view: await db.view.findMany({
        where: { name, ...viewsOpenTo({ ...identity, token: tokenOf(identity) }) },
        ...first,
      }),
      snapshot: isReader
        ? []
        : await db.snapshot.findMany({ where: { name, isPinned: true, table }, ...first }),
      table: isReader ? [] : await db.table.findMany({ where: { name, ...table }, ...first }),
    };
    const kinds = ['table', 'view', 'snapshot'] as const;
    return { items: kinds.flatMap((kind) => found[kind].map(({ name }) => ({ name, kind }))), next: null };
  }
}

function originOf(
  projections: Verdict[],
  wereWanted = false,
): Pick<Answer, 'answeredFrom' | 'reason' | 'projections'> {
  const used = projections.find(({ outcome }) => outcome === 'used');
  const tried = projections.map(({ name, reason }) => `${name}: ${reason}`).join(' ');
  const untried = wereWanted ? 'No projection covers what it reads.' : 'It asked for no projection.';
  return { answeredFrom: used?.name ?? 'source', reason: used?.reason ?? (tried || untried), projections };
}

function tokenOf({ kind, name }: Identity): string | null {
  return kind === 'token' ? name : null;
}
