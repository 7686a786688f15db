import { findingSchema, type Finding } from '@laketender/contracts/decisions';
import { isDoctorRule } from '@laketender/contracts/doctor';
import type { Event } from '@laketender/contracts/events';
import type { Repositories } from '@laketender/store/repositories';
import { Store } from '@laketender/store/store';
import { inRounds } from '@laketender/store/tasks/task';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { mayHave, teamsIn } from '../auth/teams.ts';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { Metrics } from '../monitoring/metrics.ts';
import { toEvent } from './events.service.ts';
import { workloadFindingsOf } from './workload-findings.ts';

const BATCH = 200;
const PAUSE_MS = 400;
const ALERTING_RULES = ['unreadable', 'jobs-failing', 'objective-missed'];

type Draft = Omit<Event, 'id' | 'at' | 'owner' | 'table'> & {
  /** Replaces the summary, unless the table has masks, since events reach every viewer. */
  details?: string;
  table: Event['table'] & Pick<Event, 'owner'>;
};

/**
 * Turns changes into events. The statement that changes a row also sets its `eventDue`. One transaction then
 * clears that flag and stores the event and its deliveries. So the end of a job is never lost or published
 * twice, whichever process dies.
 */
@Injectable()
export class Publisher implements OnModuleInit {
  constructor(
    private readonly store: Store,
    private readonly tasks: BackgroundTasks,
    private readonly metrics: Metrics,
  ) {}

  onModuleInit(): void {
    this.tasks.add(inRounds('publishing', PAUSE_MS, () => this.round()));
  }

  private async round(): Promise<void> {
    const publish = async (tx: Repositories): Promise<void> => {
      await tx.outbox.lock();
      const drafts = [...(await this.jobEvents(tx)), ...(await tableEvents(tx))];
      const secrecies = await tx.masks.secrecyOf(drafts.map(({ table }) => table.id));
      const rows = await tx.events.append(
        drafts.map(({ table, summary, details, ...rest }) => ({
          ...rest,
          tableId: table.id,
          tableName: table.name,
          owner: table.owner,
          summary: details === undefined || secrecies.has(table.id) ? summary : details,
        })),
      );
      const webhooks = await tx.webhooks.list();
      const deliveries = rows
        .map(toEvent)
        .flatMap((event) =>
          webhooks
            .filter(
              ({ events, teams }) =>
                events.includes(event.type) && mayHave({ teams: teamsIn(teams) }, event.owner),
            )
            .map(({ name }) => ({ webhookName: name, event })),
        );
      await tx.deliveries.enqueue(deliveries);
    };
    await this.store.transaction(publish);
  }

  private async jobEvents(tx: Repositories): Promise<Draft[]> {
    const jobs = await tx.outbox.takeJobs(BATCH);
    return jobs.map((job) => {
      const { id, service, state, reason, dryRun, table } = job;
      if (!dryRun) this.metrics.countJob(job);
      const title = `${service}${dryRun ? ' (dry run)' : ''} ${state}`;
      return {
        type: `job.${state}`,
        table,
        subject: id,
        summary: `${title}.`,
        details: `${title}: ${reason}`,
      };
    });
  }
}

async function tableEvents(tx: Repositories): Promise<Draft[]> {
  const drafts: Draft[] = [];
  for (const changed of await tx.outbox.takeTables(BATCH)) {
    const { id, name, owner, schedule, observation, alerts } = changed;
    const table = { id, name, owner };
    const { health, findings } = schedule!;
    const { upgradedFrom } = observation!;
    drafts.push({ type: 'table.changed', table, subject: id, summary: `Its health is ${health}.` });
    if (upgradedFrom !== null) drafts.push(...(await upgradeEvents(tx, table, upgradedFrom)));
    const current = findingSchema
      .array()
      .parse(findings)
      .filter(opensAlert)
      .concat(workloadFindingsOf(changed))
      .filter((finding, position, all) => all.findIndex((each) => isSame(each, finding)) === position);
    const open = alerts.map((alert) => ({ id: alert.id, finding: findingSchema.parse(alert.finding) }));
    for (const alert of open.filter(({ finding }) => !current.some((each) => isSame(each, finding)))) {
      await tx.alerts.resolve(alert.id);
      drafts.push({
        type: 'alert.resolved',
        table,
        subject: alert.id,
        summary: `Resolved: the finding ${alert.finding.rule}.`,
        details: `Resolved: ${alert.finding.summary}`,
      });
    }
    for (const finding of current.filter((each) => !open.some((alert) => isSame(each, alert.finding)))) {
      const alertId = await tx.alerts.open(id, finding);
      drafts.push({
        type: 'alert.opened',
        table,
        subject: alertId,
        summary: `It has the finding ${finding.rule}.`,
        details: `${finding.summary} ${finding.evidence}`,
      });
    }
  }
  return drafts;
}

async function upgradeEvents(tx: Repositories, table: Draft['table'], from: number): Promise<Draft[]> {
  const to = await tx.outbox.takeUpgrade(table.id);
  if (to === undefined) return [];
  const summary = `A writer ${to < from ? 'downgraded' : 'upgraded'} the table from version ${from} to ${to}. Give every writer the table's new settings, which pin that version.`;
  return [{ type: 'table.upgraded', table, subject: table.id, summary }];
}

function opensAlert({ rule, severity }: Finding): boolean {
  return isDoctorRule(rule) ? severity === 'critical' || severity === 'high' : ALERTING_RULES.includes(rule);
}

function isSame(a: Finding, b: Finding): boolean {
  return a.rule === b.rule && a.service === b.service;
}
