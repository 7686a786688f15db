import { jobStateSchema } from '@laketender/contracts';
import { Store } from '@laketender/store';
import { Injectable } from '@nestjs/common';
import type { FastifyInstance } from 'fastify';
import { collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';

@Injectable()
export class Metrics {
  private readonly registry = new Registry();
  private readonly tables = this.gauge('laketender_tables', 'Registered tables.');
  private readonly unreadable = this.gauge(
    'laketender_tables_unreadable',
    'Tables whose latest look failed.',
  );
  private readonly jobs = this.gauge('laketender_jobs', 'Jobs on record, by state.', ['state']);
  private readonly requests = new Histogram({
    name: 'laketender_http_request_duration_seconds',
    help: 'Time taken to answer a request.',
    labelNames: ['method', 'route', 'status'],
    registers: [this.registry],
  });

  constructor(private readonly store: Store) {
    collectDefaultMetrics({ register: this.registry });
  }

  timeRequestsOf(fastify: FastifyInstance): void {
    fastify.addHook('onResponse', (request, reply, done) => {
      // The route's pattern, and not the URL, whose values have no bound.
      const route = request.routeOptions.url ?? 'unknown';
      this.requests.observe(
        { method: request.method, route, status: reply.statusCode },
        reply.elapsedTime / 1000,
      );
      done();
    });
  }

  /** Counts come from the database, so every replica reports the same ones. */
  async scrape(): Promise<string> {
    const { db } = this.store;
    this.tables.set(await db.table.count());
    this.unreadable.set(await db.table.count({ where: { observationError: { not: null } } }));
    const groups = await db.job.groupBy({ by: 'state', _count: true });
    for (const state of jobStateSchema.options) {
      this.jobs.set({ state }, groups.find((group) => group.state === state)?._count ?? 0);
    }
    return this.registry.metrics();
  }

  private gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name, help, labelNames, registers: [this.registry] });
  }
}
