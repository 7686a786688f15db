import { DAY, MINUTE } from '@laketender/common/durations';
import { STEPS } from '@laketender/store/rows/sample-steps';
import { Store } from '@laketender/store/store';
import { periodically } from '@laketender/store/tasks/task';
import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { Audit } from '../audit/audit.ts';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';
import { JobTallies } from './job-tallies.ts';

/** Samples the fleet, tallies its jobs, and deletes records that are past their retention. */
@Injectable()
export class Retention implements OnModuleInit {
  constructor(
    private readonly store: Store,

    private readonly tallies: JobTallies,
    private readonly audit: Audit,
    private readonly tasks: BackgroundTasks,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  onModuleInit(): void {
    const sampleEveryMs = Math.min(this.options.observeEveryMs, MINUTE / 2);
    this.tasks.add(
      periodically('fleet-sample', sampleEveryMs, () => this.sampleFleet()),
      periodically('job-tally', 10 * MINUTE, (ended) => this.tallies.catchUp(ended)),
      periodically('retention', 10 * MINUTE, () => this.deleteOldRecords()),
    );
  }

  private async sampleFleet(): Promise<void> {
    await this.store.totals.merge();
    await this.store.samples.recordFleet(new Date());
  }

  private async deleteOldRecords(): Promise<void> {
    const { retention, security } = this.options;
    await deleteExpired(this.store, retention, Date.now());
    if (security.auditRetentionMs > 0)
      await this.audit.removeOlderThan(new Date(Date.now() - security.auditRetentionMs));
  }
}

export async function deleteExpired(
  store: Store,
  days: ApiOptions['retention'],
  nowMs: number,
): Promise<void> {
  const ago = (ms: number): Date => new Date(Math.max(0, nowMs - ms));
  for (const { stepMs, spanMs } of STEPS)
    await store.retention.deleteSamples(stepMs, ago(Math.min(spanMs, days.historyDays * DAY)));
  const jobs = ago(days.jobDays * DAY);
  const decisions = ago(days.decisionDays * DAY);
  await store.retention.deleteRecords({
    jobs,
    checkRuns: jobs,
    queries: jobs,
    decisions,
    alerts: decisions,
    events: ago(DAY),
    deliveries: ago(7 * DAY),
    suggestions: ago(7 * DAY),
    sessions: ago(0),
  });
  await store.removeWorkers({ expiredBefore: ago(MINUTE) });
}
