import { DAY } from '@laketender/common/durations';
import { decisionSchema, findingSchema } from '@laketender/contracts/decisions';
import { factsSchema, SCHEDULED_SERVICES } from '@laketender/contracts/facts';
import { tablePolicySchema, type TablePolicy } from '@laketender/contracts/profiles';
import type { Service } from '@laketender/contracts/services/declarations';
import { writerEvidenceSchema, writerSchema } from '@laketender/contracts/writers';
import { lockSchema } from '@laketender/locks/lock-spec';
import { servicesInNeed } from '@laketender/policy/decide';
import {
  profilesOf,
  resolveSettings,
  type ProfileSettings,
  type Resolved,
} from '@laketender/policy/profiles/resolve';
import type { PastJob, Situation } from '@laketender/policy/situation';
import type { JobRecord } from '@laketender/store/repositories/job-history-repository';
import type { DecisionSubject, UnparsedSubject } from '@laketender/store/repositories/schedule-repository';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { noSuchTable } from '../http/no-such-table.ts';
import { ProfilesService, type CurrentProfiles } from '../profiles/profiles.service.ts';

/**
 * How many past jobs of each service are loaded. The backoff after failures reaches its maximum within this
 * many.
 */
const JOBS_PER_SERVICE = 8;
const SERVICES: Service[] = [...SCHEDULED_SERVICES, 'restore', 'repair'];

/** A pass parses these for every table, and compiled schemas do that several times as fast. */
const SCHEMAS = {
  lock: z.compile(lockSchema.nullable()),
  writer: z.compile(writerSchema),
  writerEvidence: z.compile(writerEvidenceSchema.nullable()),
  facts: z.compile(factsSchema),
  doctorFindings: z.compile(findingSchema.array()),
  previous: z.compile(decisionSchema.pick({ service: true, state: true, dueSince: true }).array()),
};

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

/** A table under its current settings. It omits the jobs that would matter only under other settings. */
export type CurrentSituation = Pick<DecisionInput, 'row' | 'lastJobId' | 'isStale'> & {
  situation: Situation & Resolved;
};

/** What `Situations.underCurrentSettings` does with each table. */
interface SituationVisitor {
  visit(current: CurrentSituation): void;
  /** Called if the table's rows cannot be parsed, or `visit` throws. */
  fail(row: DecisionSubject, error: unknown): void;
}

/** A table's situation before its jobs are loaded. */
interface PartialSituation extends Pick<DecisionInput, 'policy' | 'settingsOf'> {
  row: DecisionSubject;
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
    const [now, profiles] = await Promise.all([this.store.now(), this.profiles.current()]);
    const [partialOf, jobs, spent] = await Promise.all([
      this.partials(rows, profiles, now),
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
      .map(({ parse }) => parse())
      .filter(({ facts }) => facts !== null)
      .map((row) => {
        const partial = partialOf(row);
        const { situation, ...current } = withJobs(partial, jobs, spent);
        return {
          ...partial,
          ...current,
          situation: (policy = partial.policy, settingsOf = partial.settingsOf) => ({
            ...situation,
            ...resolveSettings(policy, settingsOf, situation.now),
          }),
        };
      });
  }

  /**
   * Visits each table's situation under its current settings. That needs the past jobs of only the services that the
   * table needs. Most tables need none, and are visited as soon as they are parsed.
   */
  async underCurrentSettings(
    rows: UnparsedSubject[],
    profiles: CurrentProfiles,
    now: Date,
    visitor: SituationVisitor,
  ): Promise<void> {
    const [partialOf, recentJobs] = await Promise.all([
      this.partials(rows, profiles, now),
      this.latestJobs(rows, []),
    ]);
    const attempt = (row: DecisionSubject, work: () => void): void => {
      try {
        work();
      } catch (error) {
        visitor.fail(row, error);
      }
    };
    const inNeed: { unparsed: UnparsedSubject; partial: PartialSituation; services: Service[] }[] = [];
    for (const unparsed of rows) {
      const row = unparsed.parse();
      attempt(row, () => {
        const partial = partialOf(row);
        const services = servicesInNeed(partial.situation);
        if (services.length > 0) inNeed.push({ unparsed, partial, services });
        else visitor.visit(withJobs(partial, recentJobs));
      });
    }
    const budgeted = inNeed.filter(
      ({ partial }) => partial.situation.settings.scheduling.bytesPerDay !== null,
    );
    const [jobs, spent] = await Promise.all([
      this.latestJobs(
        inNeed.map(({ unparsed }) => unparsed),
        inNeed.flatMap(({ unparsed: { id }, services }) => services.map((service) => ({ id, service }))),
      ),
      this.bytesLastDay(
        budgeted.map(({ unparsed }) => unparsed.id),
        now,
      ),
    ]);
    for (const { partial } of inNeed)
      attempt(partial.row, () => visitor.visit(withJobs(partial, jobs, spent)));
  }

  private async partials(
    rows: UnparsedSubject[],
    { settingsOf, changedAt }: CurrentProfiles,
    at: Date,
  ): Promise<(row: DecisionSubject) => PartialSituation> {
    const now = at.getTime();
    const consumers = await this.store.consumers.unexpiredOf(
      rows.map(({ id }) => id),
      at,
    );
    // Resolving a policy costs more than a decision.
    const resolve = onceForEachText((text) => {
      const policy = tablePolicySchema.parse(JSON.parse(text));
      const profilesChangedAt = Math.max(...profilesOf(policy).map((name) => changedAt.get(name) ?? 0));
      return { policy, profilesChangedAt, ...resolveSettings(policy, settingsOf, now) };
    });
    const previousOf = onceForEachText((text) => SCHEMAS.previous.parse(JSON.parse(text)));
    return (row) => {
      const { policy, profilesChangedAt, profile, settings, sources, until } = resolve(row.policy);
      const situation = {
        lock: SCHEMAS.lock.parse(row.lock),
        writer: SCHEMAS.writer.parse(row.writer),
        writerEvidence: SCHEMAS.writerEvidence.parse(row.writerEvidence),
        paused: row.paused,
        now,
        facts: SCHEMAS.facts.parse(row.facts),
        observationError: row.observationError,
        doctorFindings: SCHEMAS.doctorFindings.parse(row.doctorFindings ?? []),
        managedSince: row.managedSinceMs,
        changedAt: Math.max(row.managedSinceMs, profilesChangedAt),
        checkpoints: consumers
          .filter(({ tableId }) => tableId === row.id)
          .map(({ name, instant, expiresAt }) => ({ name, instant, expiresAt: expiresAt.getTime() })),
        jobs: [],
        bytesLastDay: 0,
        previous: previousOf(row.decisions),
        profile,
        settings,
        sources,
        until,
      };
      return { row, policy, settingsOf, situation };
    };
  }

  /**
   * Returns the latest jobs of the `wanted` services, and those that may have ended since an observation, by
   * table.
   */
  private async latestJobs(
    rows: UnparsedSubject[],
    wanted: { id: string; service: Service }[],
  ): Promise<Map<string, JobRecord[]>> {
    if (rows.length === 0) return new Map();
    const observedTimes = rows.flatMap(({ readAtMs }) => readAtMs ?? []);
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
  { row, situation }: PartialSituation,
  jobs: Map<string, JobRecord[]>,
  spent?: Map<string, number>,
): CurrentSituation {
  const own = jobs.get(row.id) ?? [];
  const hasEndedSinceObservation = own.some(
    ({ finishedAt }) => finishedAt !== null && finishedAt.getTime() > row.observedAtMs,
  );
  return {
    row,
    lastJobId: own[0]?.id ?? null,
    isStale: row.observationError === null && (row.doctorFindings === null || hasEndedSinceObservation),
    situation: { ...situation, jobs: own.map(toPastJob), bytesLastDay: spent?.get(row.id) ?? 0 },
  };
}

function toPastJob({ service, state, reason, code, finishedAt, files, bytes, ms }: JobRecord): PastJob {
  const took = files === null || bytes === null || ms === null ? null : { files, bytes, ms };
  return { service, state, reason, code, endedAt: finishedAt?.getTime() ?? null, took };
}

function onceForEachText<T>(compute: (text: string) => T): (text: string) => T {
  const known = new Map<string, T>();
  return (text) => {
    let value = known.get(text);
    if (value === undefined) known.set(text, (value = compute(text)));
    return value;
  };
}
