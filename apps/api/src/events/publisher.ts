import { findingSchema, type Finding } from '@laketender/contracts/decisions';
import { isDoctorRule } from '@laketender/contracts/doctor';
import type { Event } from '@laketender/contracts/events';
import { observationSchema } from '@laketender/contracts/timeline';
import type { Prisma } from '@laketender/store/models';
import type { Repositories } from '@laketender/store/repositories';
import { storable } from '@laketender/store/storable';
import { Store } from '@laketender/store/store';
import { inRounds } from '@laketender/store/tasks/task';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { mayHave, teamsIn } from '../auth/teams.ts';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { Metrics } from '../monitoring/metrics.ts';
import { toEvent } from './events.service.ts';
import { FAILING, outerAlarmsOf } from './outer-alarms.ts';

const BATCH = 200;
const PAUSE_MS = 400;
/** The key of the advisory lock for publishing. Any fixed number that nothing else locks will do. */
const PUBLISHING = 72_707_370;
const ALERTING = ['unreadable', 'jobs-failing', 'objective-missed'];

type Draft = Omit<Event, 'id' | 'at' | 'owner' | 'table'> & {
  /** Replaces the summary, unless the table has masks, since events reach every viewer. */
  details?: string;
  table: Event['table'] & Pick<Event, 'owner'>;
};
type Transaction = Prisma.TransactionClient;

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
    const publish = async ({ db: tx, masks, announce }: Repositories): Promise<void> => {
      // Clients read events in id order. That is also commit order only if one transaction at a time
      // allocates ids.
      await tx.$executeRaw`SELECT pg_advisory_xact_lock(${PUBLISHING}::bigint)`;
      const drafts = [...(await this.jobEvents(tx)), ...(await tableEvents(tx))];
      const secrecies = await masks.secrecyOf(drafts.map(({ table }) => table.id));
      const rows = await tx.event.createManyAndReturn({
        data: drafts.map(({ table, summary, details, ...rest }) => ({
          ...rest,
          tableId: table.id,
          tableName: table.name,
          owner: table.owner,
          summary: storable(details === undefined || secrecies.has(table.id) ? summary : details),
        })),
      });
      const webhooks = await tx.webhook.findMany({ select: { name: true, events: true, teams: true } });
      const data = rows
        .map(toEvent)
        .flatMap((event) =>
          webhooks
            .filter(
              ({ events, teams }) =>
                events.includes(event.type) && mayHave({ teams: teamsIn(teams) }, event.owner),
            )
            .map(({ name }) => ({ webhookName: name, event })),
        );
      await tx.delivery.createMany({ data });
      if (data.length > 0) announce('webhook');
    };
    await this.store.transaction(publish);
  }

  private async jobEvents(tx: Transaction): Promise<Draft[]> {
    const jobs = await tx.job.updateManyAndReturn({
      where: { eventDue: true },
      data: { eventDue: false },
      limit: BATCH,
      select: {
        id: true,
        service: true,
        state: true,
        reason: true,
        dryRun: true,
        startedAt: true,
        finishedAt: true,
        table: { select: { id: true, name: true, owner: true } },
      },
    });
    return jobs
      .sort((a, b) => (a.id < b.id ? -1 : 1))
      .map((job) => {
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

async function tableEvents(tx: Transaction): Promise<Draft[]> {
  const select = {
    id: true,
    name: true,
    owner: true,
    schedule: { select: { health: true, findings: true } },
    observation: { select: { upgradedFrom: true } },
    alerts: { where: { resolvedAt: null } },
    ...FAILING,
  } as const;
  // Locked rows are skipped, since waiting for a row that a bulk change holds could deadlock.
  const ids = await tx.$queryRaw<{ id: string }[]>`
    UPDATE table_schedules SET "eventDue" = false WHERE "tableId" = ANY (ARRAY(
      SELECT id FROM table_schedules JOIN tables ON id = "tableId" WHERE "eventDue" LIMIT ${BATCH}
      FOR KEY SHARE OF tables SKIP LOCKED FOR NO KEY UPDATE OF table_schedules SKIP LOCKED))
    RETURNING "tableId" AS id`;
  const drafts: Draft[] = [];
  for (const { id, name, owner, schedule, observation, alerts, ...failing } of await tx.table.findMany({
    where: { id: { in: ids.map((each) => each.id) } },
    select,
  })) {
    const table = { id, name, owner };
    const { health, findings } = schedule!;
    const { upgradedFrom } = observation!;
    drafts.push({ type: 'table.changed', table, subject: id, summary: `Its health is ${health}.` });
    if (upgradedFrom !== null) drafts.push(...(await upgradeEvents(tx, table, upgradedFrom)));
    const current = findingSchema
      .array()
      .parse(findings)
      .filter(isAlarming)
      .concat(outerAlarmsOf(failing))
      .filter((finding, position, all) => all.findIndex((each) => isSame(each, finding)) === position);
    const open = alerts.map((alert) => ({ id: alert.id, finding: findingSchema.parse(alert.finding) }));
    for (const alert of open.filter(({ finding }) => !current.some((each) => isSame(each, finding)))) {
      await tx.alert.update({ where: { id: alert.id }, data: { resolvedAt: new Date() } });
      drafts.push({
        type: 'alert.resolved',
        table,
        subject: alert.id,
        summary: `Resolved: the finding ${alert.finding.rule}.`,
        details: `Resolved: ${alert.finding.summary}`,
      });
    }
    for (const finding of current.filter((each) => !open.some((alert) => isSame(each, alert.finding)))) {
      const alert = await tx.alert.create({ data: { tableId: id, finding } });
      drafts.push({
        type: 'alert.opened',
        table,
        subject: alert.id,
        summary: `It has the finding ${finding.rule}.`,
        details: `${finding.summary} ${finding.evidence}`,
      });
    }
  }
  return drafts;
}

async function upgradeEvents(tx: Transaction, table: Draft['table'], from: number): Promise<Draft[]> {
  // An observation that holds the row waits for the schedule, which this transaction holds. It then makes the table
  // due for an event again.
  const [row] = await tx.$queryRaw<{ summary: unknown }[]>`
    UPDATE table_observations SET "upgradedFrom" = NULL WHERE "tableId" = (
      SELECT "tableId" FROM table_observations WHERE "tableId" = ${table.id}::uuid FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING summary`;
  if (!row) return [];
  const to = observationSchema.parse(row.summary).tableVersion;
  const summary = `A writer ${to < from ? 'downgraded' : 'upgraded'} the table from version ${from} to ${to}. Give every writer the table's new settings, which pin that version.`;
  return [{ type: 'table.upgraded', table, subject: table.id, summary }];
}

function isAlarming({ rule, severity }: Finding): boolean {
  return isDoctorRule(rule) ? severity === 'critical' || severity === 'high' : ALERTING.includes(rule);
}

function isSame(a: Finding, b: Finding): boolean {
  return a.rule === b.rule && a.service === b.service;
}
