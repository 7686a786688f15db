import { HEALTHS, type Health } from '@laketender/contracts/decisions';
import type { LineageNode } from '@laketender/contracts/derived';
import type { Page } from '@laketender/contracts/paging';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { type Teams } from '../auth/teams.ts';
import { toIngestion } from '../ingestions/to-ingestion.ts';
import { StepGraph } from './graph.ts';
import { lagOf, stateOf } from './to-derived.ts';

const HEALTH_OF_STATE: Record<string, Health> = {
  failing: 'critical',
  gated: 'warning',
  paused: 'warning',
  waiting: 'warning',
};

@Injectable()
export class LineageService {
  constructor(private readonly store: Store) {}

  /**
   * Lists each step and projection, with the tables and ingestions upstream of it. Each node comes after its
   * upstream nodes.
   */
  async graph(into: string | undefined, caller: Teams): Promise<Page<LineageNode>> {
    const ids = into === undefined ? undefined : await this.idsInto(into, caller);
    const rows = await this.store.derivations.detailsOf(ids, caller.teams);
    const streams = await this.store.ingestions.upstreamOf(ids, caller.teams);
    const now = await this.store.now();
    const writerOf = new Map(rows.map((row) => [row.tableId, row]));
    const nodes = new Map<string, LineageNode>();
    const add = (node: LineageNode): LineageNode => {
      const lags = [node, ...node.upstream.map((id) => nodes.get(id)!)].map(({ lagSeconds }) => lagSeconds);
      const health = worstOf(node.health, HEALTH_OF_STATE[node.state] ?? 'healthy');
      nodes.set(node.id, {
        ...node,
        health,
        lagSeconds: lags.includes(null) ? null : Math.max(...(lags as number[])),
      });
      return node;
    };
    const visit = (tableId: string, table: (typeof rows)[number]['sources'][number]['table']): string => {
      const row = writerOf.get(tableId);
      const id = row?.id ?? tableId;
      const upstream: string[] = [];
      if (nodes.has(id)) return id;
      for (const source of row?.sources ?? []) upstream.push(visit(source.tableId, source.table));
      for (const stream of streams
        .filter((each) => each.tableId === tableId)
        .map((each) => toIngestion(each))) {
        const lagSeconds = stream.lag?.seconds ?? null;
        upstream.push(
          add({
            id: stream.id,
            name: stream.name,
            tableId,
            state: stream.state,
            kind: 'ingestion',
            upstream: [],
            health: 'healthy',
            lagSeconds,
          }).id,
        );
      }
      const health = table.schedule?.health ?? 'observed';
      const own = row
        ? {
            kind: row.kind as LineageNode['kind'],
            state: stateOf(row),
            lagSeconds: lagOf(row, now),
          }
        : {
            kind: 'table' as const,
            state: table.observation?.error ? 'unreadable' : health,
            lagSeconds: 0,
          };
      return add({ id, name: table.name, tableId, upstream, health, ...own }).id;
    };
    for (const { tableId, table } of rows) visit(tableId, table);
    return { items: [...nodes.values()], next: null };
  }

  private async idsInto(tableId: string, caller: Teams): Promise<string[]> {
    if (!(await this.store.derivations.writerOf(tableId, caller.teams))) return [];
    const steps = await this.store.derivations.graph();
    return new StepGraph(steps).stepsInto([{ tableId }]).map(({ id }) => id);
  }
}

function worstOf(...healths: Health[]): Health {
  return HEALTHS.filter((each) => healths.includes(each)).at(-1)!;
}
