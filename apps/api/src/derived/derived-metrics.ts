import type { Store } from '@laketender/store/store';
import { Counter, Gauge, type Registry } from 'prom-client';
import { type Teams } from '../auth/teams.ts';

export class DerivedMetrics {
  private readonly lag: Gauge;
  private readonly failures: Gauge;
  private readonly queries: Counter;

  constructor(registry: Registry) {
    const about = (name: string, help: string, label: string) => ({
      name: `laketender_${name}`,
      help,
      labelNames: ['name', label],
      registers: [registry],
    });
    this.lag = new Gauge(about('derived_lag_seconds', 'Since a write was seen that it lacks.', 'kind'));
    this.failures = new Gauge(about('derived_failures', 'Refreshes that have failed in a row.', 'kind'));
    this.queries = new Counter(about('projection_queries_total', 'Queries of its tables.', 'outcome'));
  }

  async measure(store: Store, caller: Teams): Promise<void> {
    const rows = await store.derivations.allOf(caller.teams);
    const now = (await store.now()).getTime();
    for (const {
      table: { name },
      kind,
      behindSince,
      failures,
      hits,
      misses,
    } of rows) {
      this.lag.set({ name, kind }, Math.max(0, now - (behindSince?.getTime() ?? now)) / 1000);
      this.failures.set({ name, kind }, failures);
      if (kind !== 'projection') continue;
      this.queries.inc({ name, outcome: 'hit' }, hits);
      this.queries.inc({ name, outcome: 'miss' }, misses);
    }
  }
}
