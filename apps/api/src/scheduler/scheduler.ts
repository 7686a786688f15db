import { newJobSchema, type Table } from '@laketender/contracts';
import { pendingPlansOf, PLANNED_SERVICES } from '@laketender/policy';
import { repeat, Store, type Loop } from '@laketender/store';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { OPTIONS, type ApiOptions } from '../options.ts';
import { TablesService } from '../tables/tables.service.ts';

const PAUSE_MS = 500;
const TABLES_PER_ROUND = 50;

/** Submits the jobs that the policy decides on. */
@Injectable()
export class Scheduler implements OnApplicationBootstrap, OnModuleDestroy {
  private loop: Loop | undefined;

  constructor(
    private readonly store: Store,
    private readonly tables: TablesService,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  onApplicationBootstrap(): void {
    this.loop = repeat(
      PAUSE_MS,
      () => this.round(),
      (error) => this.options.log(`Cannot schedule jobs: ${error.message}`),
    );
  }

  async onModuleDestroy(): Promise<void> {
    await this.loop?.stop();
  }

  private async round(): Promise<void> {
    const due = await this.store.db.table.updateManyAndReturn({
      where: { nextDecisionAt: { lte: new Date() } },
      data: { nextDecisionAt: new Date(Date.now() + this.options.observeEveryMs) },
      limit: TABLES_PER_ROUND,
    });
    for (const row of due) {
      // A table that waits for a look may no longer be as it was observed.
      if (row.timelineMark === null || row.nextObservationAt.getTime() === 0) continue;
      await this.runPendingPlans(await this.tables.get(row.id));
    }
  }

  private async runPendingPlans(table: Table): Promise<void> {
    const services = PLANNED_SERVICES.filter((service) => table[service].action === 'run-pending-plans');
    if (services.length === 0) return;
    // The plan may be that of a job in progress. When that job ends, the table is observed again.
    const unfinished = await this.store.db.job.count({
      where: { tableId: table.id, dryRun: false, state: { in: ['queued', 'running'] } },
    });
    if (unfinished > 0) return;
    for (const service of services) {
      await this.store.jobs.submit(table, {
        request: newJobSchema.parse({ service, pendingOnly: true }),
        requestedBy: `the ${table.profile} profile`,
        reason: table[service].reason,
        // One job for each newest plan, so that a plan that cannot be run is not tried without end.
        idempotencyKey: `pending-plan:${pendingPlansOf(service, table.observation).at(-1)}`,
      });
    }
  }
}
