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
import { queryOrderSchema, type Principal, type StandIn } from '@laketender/contracts/query-work';
import { sqlName } from '@laketender/contracts/sql';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { Audit } from '../audit/audit.ts';
import type { Identity } from '../auth/access.ts';
import { ownerOf, type RequestContext } from '../auth/request-context.ts';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { QueryPool, resultOf } from './query-pool.ts';

export interface QueryRequest extends Omit<NewQuery, 'useProjections'> {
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
  async run(query: QueryRequest, context: RequestContext): Promise<Answer> {
    const { sql, maxRows, standIn, isListed, readsNoRows, useProjections } = query;
    const { identity, address, requestId, signal } = context;
    const owner = ownerOf(identity);
    const start = performance.now();
    const principal = principalOf(identity);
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

  async columnsOf(name: string, context: RequestContext, standIn?: StandIn): Promise<Page<Column>> {
    const query = { sql: `FROM ${sqlName(name)} LIMIT 0`, maxRows: 1, standIn, readsNoRows: true };
    const { columns, types } = await this.run(query, context);
    return { items: columns.map((column, i) => ({ name: column, type: types[i] ?? '' })), next: null };
  }

  async history(identity: Identity, { cursor, limit }: PageQuery): Promise<Page<PastQuery>> {
    const rows = await this.store.queries.list(ownerOf(identity), pageRangeOf({ cursor, limit }, z.uuid()));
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
    return { items: await this.store.catalog.search(search, principalOf(identity), limit), next: null };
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

function principalOf({ kind, name, role, teams }: Identity): Principal {
  return { role, token: kind === 'token' ? name : null, teams };
}
