import {
  pastDecisionSchema,
  type Decision,
  type Finding,
  type PastDecision,
  type Upcoming,
  type UpcomingQuery,
} from '@laketender/contracts/decisions';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import type { TableSettings } from '@laketender/contracts/profiles';
import { decide } from '@laketender/policy/decide';
import { findingsOf } from '@laketender/policy/findings';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import type { Teams } from '../auth/teams.ts';
import { noSuchTable } from '../http/no-such-table.ts';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { nextJobSchema } from './dispatcher.ts';
import { Situations } from './situations.ts';

/**
 * Explains the scheduler's decisions. They are recomputed for each call, so they never lag behind a change.
 */
@Injectable()
export class DecisionsService {
  constructor(
    private readonly store: Store,
    private readonly situations: Situations,
  ) {}

  async decisions(id: string): Promise<Page<Decision>> {
    const { row, situation } = await this.situations.ofTable(id);
    const { decisions, next } = decide(situation());
    if (!next) return { items: decisions, next: null };
    const ahead = await this.store.schedules.countAhead(row, next.place);
    const turn = `Its turn. It is number ${ahead + 1} in line for the pool ${row.pool}.`;
    return {
      items: decisions.map((each) =>
        each.service === next.request.service ? { ...each, next: turn } : each,
      ),
      next: null,
    };
  }

  async findings(id: string): Promise<Page<Finding>> {
    const situation = (await this.situations.ofTable(id)).situation();
    return { items: findingsOf(situation, decide(situation).decisions), next: null };
  }

  async settings(id: string): Promise<TableSettings> {
    const { profile, sources } = (await this.situations.ofTable(id)).situation();
    return { profile, settings: sources };
  }

  async history(tableId: string, { cursor, limit }: PageQuery): Promise<Page<PastDecision>> {
    if (!(await this.store.tables.exists({ id: tableId }))) throw noSuchTable(tableId);
    const rows = await this.store.schedules.pastDecisionsOf(
      tableId,
      pageRangeOf({ cursor, limit }, z.uuid()),
    );
    const past = rows.map((row) =>
      pastDecisionSchema.parse({ ...row, decidedAt: row.decidedAt.toISOString() }),
    );
    return toPage(past, limit, ({ id }) => id);
  }

  async upcoming({ pool, limit }: UpcomingQuery, caller: Teams): Promise<Page<Upcoming>> {
    const rows = await this.store.schedules.upcoming(pool, caller.teams, limit);
    const items = rows.map(({ tableId: id, name, pool, nextJob }) => {
      const { request, reason } = nextJobSchema.parse(nextJob);
      return { table: { id, name }, pool, service: request.service, reason };
    });
    return { items, next: null };
  }
}
