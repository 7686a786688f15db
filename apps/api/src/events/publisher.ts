import { findingSchema, type Finding } from '@laketender/contracts/decisions';
import { isDoctorRule } from '@laketender/contracts/doctor';
import type { Event } from '@laketender/contracts/events';
import { observationSchema } from '@laketender/contracts/timeline';
import { MaskRepository } from '@laketender/store/mask-repository';
import type { Prisma } from '@laketender/store/models';
import { storable } from '@laketender/store/storable';
import { Store } from '@laketender/store/store';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { mayHave, teamsIn } from '../auth/teams.ts';
import { Metrics } from '../monitoring/metrics.ts';
import { Leadership } from '../scheduler/leadership.ts';
import { toEvent } from './events.service.ts';
import { FAILING, outerAlarmsOf } from './outer-alarms.ts';

const BATCH = 200;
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
export class Publisher implements OnApplicationBootstrap {
  constructor(
    private readonly store: Store,
    private readonly leadership: Leadership,
    private readonly metrics: Metrics,
  ) {}

  onApplicationBootstrap(): void {
    this.leadership.whileLeading('publish events', 400, () => this.round());
  }

  private async round(): Promise<void> {
    const [{ isDue }] = await this.store.db.$queryRaw<[{ isDue: boolean }]>`
      SELECT EXISTS (SELECT FROM jobs WHERE "eventDue") OR EXISTS (SELECT FROM tables WHERE "eventDue") AS "isDue"`;
    if (!isDue) return;
    const publish = async (tx: Transaction): Promise<void> => {
      // Clients read events in id order. That is also commit order only if one transaction at a time
      // allocates ids.
      await tx.$executeRaw`SELECT pg_advisory_xact_lock(${PUBLISHING}::bigint)`;
      const drafts = [...(await this.jobEvents(tx)), ...(await tableEvents(tx))];
      const secrecies = await new MaskRepository(tx).secrecyOf(drafts.map(({ table }) => table.id));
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
    };
    await this.store.db.$transaction(publish, { maxWait: 30_000, timeout: 30_000 });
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
    health: true,
    findings: true,
    upgradedFrom: true,
    alerts: { where: { resolvedAt: null } },
    ...FAILING,
  } as const;
  // Locked rows are skipped, since waiting for a row that a bulk change holds could deadlock.
  const ids = await tx.$queryRaw<{ id: string }[]>`
    UPDATE tables SET "eventDue" = false
    WHERE id = ANY (ARRAY(SELECT id FROM tables WHERE "eventDue" LIMIT ${BATCH} FOR NO KEY UPDATE SKIP LOCKED))
    RETURNING id`;
  const drafts: Draft[] = [];
  for (const {
    id,
    name,
    owner,
    health,
    findings,
    upgradedFrom,
    alerts,
    ...failing
  } of await tx.table.findMany({
    where: { id: { in: ids.map((each) => each.id) } },
    select,
  })) {
    const table = { id, name, owner };
    drafts.push({ type: 'table.changed', table, subject: id, summary: `Its health is ${health}.` });
    if (upgradedFrom !== null) drafts.push(await upgradeEvent(tx, table, upgradedFrom));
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

async function upgradeEvent(tx: Transaction, table: Draft['table'], from: number): Promise<Draft> {
  const { observation } = await tx.table.update({
    where: { id: table.id },
    data: { upgradedFrom: null },
    select: { observation: true },
  });
  const to = observationSchema.parse(observation).tableVersion;
  const summary = `A writer ${to < from ? 'downgraded' : 'upgraded'} the table from version ${from} to ${to}. Give every writer the table's new settings, which pin that version.`;
  return { type: 'table.upgraded', table, subject: table.id, summary };
}

function isAlarming({ rule, severity }: Finding): boolean {
  return isDoctorRule(rule) ? severity === 'critical' || severity === 'high' : ALERTING.includes(rule);
}

function isSame(a: Finding, b: Finding): boolean {
  return a.rule === b.rule && a.service === b.service;
}
