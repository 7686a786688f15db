import { DAY } from '@laketender/common/durations';
import { decisionSchema } from '@laketender/contracts/decisions';
import { factsSchema, SCHEDULED_SERVICES } from '@laketender/contracts/facts';
import type { TablePolicy } from '@laketender/contracts/profiles';
import type { Service } from '@laketender/contracts/services/declarations';
import { writerEvidenceSchema } from '@laketender/contracts/writers';
import { servicesInNeed } from '@laketender/policy/decide';
import {
  profilesOf,
  resolveSettings,
  type ProfileSettings,
  type Resolved,
} from '@laketender/policy/profiles/resolve';
import type { PastJob, Situation } from '@laketender/policy/situation';
import type { JobRecord } from '@laketender/store/repositories/job-history-repository';
import type { DecisionSubject } from '@laketender/store/repositories/schedule-repository';
import { toTablePolicy, toTableSettings } from '@laketender/store/rows/conversions';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { noSuchTable } from '../http/no-such-table.ts';
import { ProfilesService } from '../profiles/profiles.service.ts';

/**
 * How many past jobs of each service are loaded. The backoff after failures reaches its maximum within this
 * many.
 */
const JOBS_PER_SERVICE = 8;
const SERVICES: Service[] = [...SCHEDULED_SERVICES, 'restore', 'repair'];

const previousSchema = decisionSchema.pick({ service: true, state: true, dueSince: true }).array();

/** A table, with everything from the database that a decision about it needs. */
export interface DecisionInput {
  row: DecisionSubject;
  policy: TablePolicy;
  settingsOf: ProfileSettings;
  /** The id of the table's latest job, which the next job would follow. */
  lastJobId: string | null;
  /** True if a job has ended since the last observation, or the table has had no quick check yet. */
  isStale: boolean;
  /** Returns the table's situation as it is, or as it would be with another policy or other profiles. */
  situation: (policy?: TablePolicy, settingsOf?: ProfileSettings) => Situation & Resolved;
}

/**
 * The result of `Situations.underCurrentSettings`. It omits the jobs that would matter only under other
 * settings.
 */
export type CurrentSituation = Pick<DecisionInput, 'lastJobId' | 'isStale'> & {
  situation: Situation & Resolved;
};

/** A table's situation before its jobs are loaded. */
interface PartialSituation extends Pick<DecisionInput, 'policy' | 'settingsOf'> {
  row: DecisionSubject;
  hasHadQuickCheck: boolean;
  situation: Situation & Resolved;
}

/** Loads the inputs of decisions, in a fixed number of queries for any number of tables. */
@Injectable()
export class Situations {
  constructor(
    private readonly store: Store,
    private readonly profiles: ProfilesService,
  ) {}

  async ofTable(id: string): Promise<DecisionInput> {
    const [input] = await this.of([id]);
    if (!input) throw noSuchTable(id);
    return input;
  }

  /** Returns the decision inputs of these tables, leaving out any table that has never been observed. */
  async of(ids: string[]): Promise<DecisionInput[]> {
    const rows = await this.store.schedules.subjectsOf(ids);
    const now = await this.store.now();
    const [partialOf, jobs, spent] = await Promise.all([
      this.partials(rows, now),
      this.latestJobs(
        rows,
        rows.flatMap(({ id }) => SERVICES.map((service) => ({ id, service }))),
      ),
      this.bytesLastDay(
        rows.map(({ id }) => id),
        now,
      ),
    ]);
    return rows
      .filter(({ facts }) => facts !== null)
      .map((row) => {
        const partial = partialOf(row);
        const { situation, ...current } = withJobs(partial, jobs, spent);
        return {
          ...partial,
          ...current,
          row,
          situation: (policy = partial.policy, settingsOf = partial.settingsOf) => ({
            ...situation,
            ...resolveSettings(policy, settingsOf, situation.now),
          }),
        };
      });
  }

  /**
   * Returns each table's situation under its current settings. That needs the past jobs of only the services
   * that the table needs, and most tables need none. A row that cannot be parsed yields its error instead.
   */
  async underCurrentSettings(rows: DecisionSubject[], now: Date): Promise<(CurrentSituation | Error)[]> {
    const partialOf = await this.partials(rows, now);
    const needs: { id: string; service: Service }[] = [];
    const budgeted: string[] = [];
    const partials = rows.map((row) => {
      try {
        const partial = partialOf(row);
        needs.push(...servicesInNeed(partial.situation).map((service) => ({ id: row.id, service })));
        if (partial.situation.settings.scheduling.bytesPerDay !== null) budgeted.push(row.id);
        return partial;
      } catch (error) {
        if (error instanceof Error) return error;
        throw error;
      }
    });
    const [jobs, spent] = await Promise.all([this.latestJobs(rows, needs), this.bytesLastDay(budgeted, now)]);
    return partials.map((partial) => (partial instanceof Error ? partial : withJobs(partial, jobs, spent)));
  }

  private async partials(
    rows: DecisionSubject[],
    at: Date,
  ): Promise<(row: DecisionSubject) => PartialSituation> {
    const ids = rows.map(({ id }) => id);
    const now = at.getTime();
    const [{ settingsOf, changedAt }, consumers, diagnoses] = await Promise.all([
      this.profiles.current(),
      this.store.consumers.unexpiredOf(ids, at),
      this.store.diagnoses.findingsOf(ids),
    ]);
    // Many tables share a policy, and resolving one costs more than a decision.
    const policies = new Map<string, { policy: TablePolicy; resolved: Resolved }>();
    return (row) => {
      const key = JSON.stringify([row.profile, row.overrides, row.switches]);
      const policy = policies.get(key)?.policy ?? toTablePolicy(row);
      const resolved = policies.get(key)?.resolved ?? resolveSettings(policy, settingsOf, now);
      policies.set(key, { policy, resolved });

      const managedSince = row.managedSince.getTime();
      const { lock, writer, paused } = toTableSettings(row);
      const situation = {
        lock,
        writer,
        writerEvidence: writerEvidenceSchema.nullable().parse(row.writerEvidence),
        paused,
        now,
        facts: factsSchema.parse(row.facts),
        observationError: row.observationError,
        doctorFindings: diagnoses.get(row.id)?.() ?? [],
        managedSince,
        changedAt: Math.max(managedSince, ...profilesOf(policy).map((name) => changedAt.get(name) ?? 0)),
        checkpoints: consumers
          .filter(({ tableId }) => tableId === row.id)
          .map(({ name, instant, expiresAt }) => ({ name, instant, expiresAt: expiresAt.getTime() })),
        jobs: [],
        bytesLastDay: 0,
        previous: previousSchema.parse(row.decisions),
        ...resolved,
      };
      return { row, policy, settingsOf, hasHadQuickCheck: diagnoses.has(row.id), situation };
    };
  }

  /**
   * Returns the latest jobs of the `wanted` services, and those that may have ended since an observation, by
   * table.
   */
  private async latestJobs(
    rows: DecisionSubject[],
    wanted: { id: string; service: Service }[],
  ): Promise<Map<string, JobRecord[]>> {
    const observedTimes = rows
      .filter((row) => row.observationError === null)
      .map((row) => row.observedAt.getTime());
    const oldestObservedAt = observedTimes.length > 0 ? new Date(Math.min(...observedTimes)) : null;
    const records = await this.store.jobHistory.latest({
      tableIds: rows.map(({ id }) => id),
      services: SERVICES,
      wanted,
      endedSince: oldestObservedAt,
      perService: JOBS_PER_SERVICE,
    });
    const byTable = new Map<string, JobRecord[]>();
    for (const record of records)
      byTable.set(record.tableId, [...(byTable.get(record.tableId) ?? []), record]);
    return byTable;
  }

  private bytesLastDay(ids: string[], now: Date): Promise<Map<string, number>> {
    return this.store.jobHistory.bytesRewrittenSince(ids, new Date(now.getTime() - DAY));
  }
}

function withJobs(
  { row, hasHadQuickCheck, situation }: PartialSituation,
  jobs: Map<string, JobRecord[]>,
  spent: Map<string, number>,
): CurrentSituation {
  const own = jobs.get(row.id) ?? [];
  const hasEndedSinceObservation = own.some(
    ({ finishedAt }) => finishedAt !== null && finishedAt > row.observedAt,
  );
  return {
    lastJobId: own[0]?.id ?? null,
    isStale: row.observationError === null && (!hasHadQuickCheck || hasEndedSinceObservation),
    situation: { ...situation, jobs: own.map(toPastJob), bytesLastDay: spent.get(row.id) ?? 0 },
  };
}

function toPastJob({ service, state, reason, code, finishedAt, files, bytes, ms }: JobRecord): PastJob {
  const took = files === null || bytes === null || ms === null ? null : { files, bytes, ms };
  return { service, state, reason, code, endedAt: finishedAt?.getTime() ?? null, took };
}
