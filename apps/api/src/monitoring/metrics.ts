import { HEALTHS } from '@laketender/contracts/decisions';
import { jobStateSchema } from '@laketender/contracts/jobs';
import type { Caller } from '@laketender/contracts/tokens';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import type { FastifyInstance } from 'fastify';
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import { ROLES_WITH } from '../auth/access.ts';
import { DerivedMetrics } from '../derived/derived-metrics.ts';
import { IngestionMetrics } from '../ingestions/ingestion-metrics.ts';
import { PoolsService } from '../pools/pools.service.ts';

@Injectable()
export class Metrics {
  private readonly registry = new Registry();
  private readonly tables = this.gauge('laketender_tables', 'Registered tables.');
  private readonly unreadable = this.gauge(
    'laketender_tables_unreadable',
    'Tables whose latest observation failed.',
  );
  private readonly jobs = this.gauge('laketender_jobs', 'Jobs on record, by state.', ['state']);
  private readonly health = this.gauge('laketender_tables_by_health', 'Registered tables, by health.', [
    'health',
  ]);
  private readonly missing = this.gauge(
    'laketender_tables_missing_objective',
    'Tables with work that is overdue.',
  );
  private readonly backlog = this.gauge('laketender_log_bytes', 'Bytes of logs in the latest file slices.');
  private readonly smallFiles = this.gauge('laketender_small_files', 'Small files among the latest.');
  private readonly alerts = this.gauge('laketender_alerts_open', 'Alerts that are not resolved.');
  private readonly slots = this.gauge('laketender_pool_slots', 'How many jobs a pool can run at once.', [
    'pool',
  ]);
  private readonly poolJobs = this.gauge('laketender_pool_jobs', 'Work that is running, queued or waiting.', [
    'pool',
    'state',
  ]);
  private readonly waiting = this.gauge('laketender_pool_wait_seconds', 'Age of the oldest queued job.', [
    'pool',
  ]);
  private readonly ended = new Counter({
    name: 'laketender_jobs_ended_total',
    help: 'Jobs that ended and whose event this replica published.',
    labelNames: ['service', 'state'],
    registers: [this.registry],
  });
  private readonly durations = new Histogram({
    name: 'laketender_job_duration_seconds',
    help: 'From the first start of those jobs to their end.',
    labelNames: ['service'],
    buckets: [1, 3, 10, 30, 100, 300, 1000, 3000, 10_000],
    registers: [this.registry],
  });
  private readonly passes = new Histogram({
    name: 'laketender_scheduler_pass_seconds',
    help: 'Time taken to decide for all the tables that were due, and to queue their jobs.',
    buckets: [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30],
    registers: [this.registry],
  });
  private readonly requests = new Histogram({
    name: 'laketender_http_request_duration_seconds',
    help: 'Time taken to answer a request.',
    labelNames: ['method', 'route', 'status'],
    registers: [this.registry],
  });
  private wasScraped = false;

  constructor(
    private readonly store: Store,
    private readonly pools: PoolsService,
  ) {}

  timeRequestsOf(fastify: FastifyInstance): void {
    fastify.addHook('onResponse', (request, reply, done) => {
      // The label is the route's pattern and not the URL, which has unboundedly many values.
      const route = request.routeOptions.url ?? 'unknown';
      this.requests.observe(
        { method: request.method, route, status: reply.statusCode },
        reply.elapsedTime / 1000,
      );
      done();
    });
  }

  timePass(pass: () => Promise<void>): Promise<void> {
    return pass().finally(this.passes.startTimer());
  }

  countJob({
    service,
    state,
    startedAt,
    finishedAt,
  }: {
    service: string;
    state: string;
    startedAt: Date | null;
    finishedAt: Date | null;
  }): void {
    if (!finishedAt) return;
    this.ended.inc({ service, state });
    if (startedAt) this.durations.observe({ service }, (finishedAt.getTime() - startedAt.getTime()) / 1000);
  }

  /** Counts come from the database, so every replica reports the same ones. */
  async scrape(caller: Caller | undefined): Promise<string> {
    // The monitor of the event loop wakes the process 100 times a second, so it starts only once someone reads it.
    if (!this.wasScraped) collectDefaultMetrics({ register: this.registry });
    this.wasScraped = true;
    const jobs = (await this.store.totals.of(['jobs'])).byKey('jobs');
    for (const state of jobStateSchema.options) this.jobs.set({ state }, jobs.get(state) ?? 0);
    await Promise.all([this.measureFleet(), this.measurePools()]);
    const named = caller && ROLES_WITH.viewer.includes(caller.role) ? [await this.measureNamed(caller)] : [];
    return Registry.merge([this.registry, ...named]).metrics();
  }

  /**
   * Collects the metrics that name an ingestion or a derived table, for only those that the caller may see.
   */
  private async measureNamed(caller: Caller): Promise<Registry> {
    const registry = new Registry();
    await new IngestionMetrics(registry).measure(this.store, caller);
    await new DerivedMetrics(registry).measure(this.store, caller);
    return registry;
  }

  private async measureFleet(): Promise<void> {
    const totals = await this.store.fleet.totals(undefined);
    this.tables.set(totals.total);
    this.unreadable.set(totals.unreadable);
    for (const health of HEALTHS) this.health.set({ health }, totals.byHealth[health]);
    this.backlog.set(totals.logBytes);
    this.smallFiles.set(totals.smallFiles);
    this.missing.set(totals.missingObjective);
    this.alerts.set(await this.store.alerts.countOpen());
  }

  private async measurePools(): Promise<void> {
    const { items } = await this.pools.list();
    for (const gauge of [this.slots, this.poolJobs, this.waiting]) gauge.reset();
    for (const { name: pool, slots, running, queued, inLine, oldestQueuedAt } of items) {
      this.slots.set({ pool }, slots);
      for (const [state, count] of Object.entries({ running, queued, in_line: inLine }))
        this.poolJobs.set({ pool, state }, count);
      this.waiting.set({ pool }, oldestQueuedAt ? (Date.now() - Date.parse(oldestQueuedAt)) / 1000 : 0);
    }
  }

  private gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name, help, labelNames, registers: [this.registry] });
  }
}
