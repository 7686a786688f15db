import { findingSchema, type Finding } from '@laketender/contracts';
import { decide, findingsOf, healthOf } from '@laketender/policy';
import { Prisma, storable, storableJson, Store } from '@laketender/store';
import { Inject, Injectable } from '@nestjs/common';
import { OPTIONS, type ApiOptions } from '../options.ts';
import { Situations, type Dossier } from './situations.ts';

const TABLES_A_ROUND = 200;
/** If this replica dies in a round, its tables come up again after this long. */
const TURN_MS = 10_000;
const LONGEST_MS = 3_600_000;
const WHILE_A_JOB_RUNS_MS = 1000;

/** Decides anew for each table on which something has changed or a time has come, and keeps the result. */
@Injectable()
export class Decider {
  constructor(
    private readonly store: Store,
    private readonly situations: Situations,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  /** Says whether more tables are waiting. */
  async round(): Promise<boolean> {
    const { table } = this.store.db;
    const now = await this.store.now();
    const isDue = { nextDecisionAt: { lte: now } };
    const due = await table.findMany({
      where: isDue,
      orderBy: { nextDecisionAt: 'asc' },
      select: { id: true },
      take: TABLES_A_ROUND,
    });
    if (due.length === 0) return false;
    // A change from here on moves this mark, and so voids a decision that may not have seen it.
    const turn = new Date(now.getTime() + TURN_MS);
    const rows = await table.updateManyAndReturn({
      where: { id: { in: due.map(({ id }) => id) }, ...isDue },
      data: { nextDecisionAt: turn, place: null },
    });
    for (const dossier of await this.situations.of(rows)) {
      await this.decideFor(dossier, turn).catch((error: Error) =>
        this.options.log(`Cannot decide for ${dossier.row.name}: ${error.message}`),
      );
    }
    return due.length === TABLES_A_ROUND;
  }

  private async decideFor(
    { row, lastJobId, isStale, situation: situationOf }: Dossier,
    turn: Date,
  ): Promise<void> {
    const { id } = row;
    const where = { id, nextDecisionAt: turn };
    const situation = situationOf();
    if (isStale) {
      await this.store.db.table.updateMany({
        where,
        data: { nextDecisionAt: new Date(situation.now + 100) },
      });
      return;
    }
    const { decisions, next, validUntil } = decide(situation);
    const findings = findingsOf(situation, decisions);
    const patience = situation.jobs.some(({ endedAt }) => endedAt === null)
      ? WHILE_A_JOB_RUNS_MS
      : LONGEST_MS;
    const changed = decisions.filter(
      ({ service, state }) => situation.previous.find((each) => each.service === service)?.state !== state,
    );
    const isNews =
      changed.length > 0 || rulesOf(findings) !== rulesOf(findingSchema.array().parse(row.findings));
    const { count } = await this.store.db.table.updateMany({
      where,
      data: {
        decisions: storableJson(decisions),
        findings: storableJson(findings),
        health: healthOf(findings, decisions),
        missesObjective: decisions.some(({ missesObjective }) => missesObjective),
        ...(isNews && { eventDue: true }),
        place: next?.place ?? null,
        nextJob: next
          ? storableJson({ request: next.request, reason: next.reason, after: lastJobId })
          : Prisma.DbNull,
        nextDecisionAt: new Date(Math.ceil(Math.min(validUntil, situation.until, situation.now + patience))),
      },
    });
    if (count === 0 || changed.length === 0) return;
    await this.store.db.decision.createMany({
      data: changed.map(({ service, state, reason }) => ({
        tableId: id,
        service,
        state,
        reason: storable(reason),
      })),
    });
  }
}

function rulesOf(findings: Finding[]): string {
  return findings.map(({ rule, severity, service = '' }) => `${rule} ${severity} ${service}`).join();
}
