import { decisionSchema } from '@laketender/contracts/decisions';
import { factsSchema, SCHEDULED_SERVICES } from '@laketender/contracts/facts';
import type { JobState } from '@laketender/contracts/jobs';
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
import type { ConsumerRow } from '@laketender/store/models';
import type { DecisionSubject } from '@laketender/store/repositories/schedule-repository';
import { toTablePolicy, toTableSettings } from '@laketender/store/rows';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { ProfilesService } from '../profiles/profiles.service.ts';
import { noSuchTable } from '../tables/no-such-table.ts';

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

/** The result of `Situations.asTheyAre`. It omits the jobs that would matter only under other settings. */
export type Brief = Pick<DecisionInput, 'lastJobId' | 'isStale'> & { situation: Situation & Resolved };

/** A table's situation before its jobs are loaded. */
interface Outline extends Pick<DecisionInput, 'policy' | 'settingsOf'> {
  row: DecisionSubject;
  hasHadQuickCheck: boolean;
  situation: Situation & Resolved;
}

interface JobRecord {
  id: string;
  tableId: string;
  service: Service;
  state: JobState;
  reason: string;
  code: string | null;
  finishedAt: Date | null;
  files: number | null;
  bytes: number | null;
  ms: number | null;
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
    const [outlineOf, jobs, spent] = await Promise.all([
      this.outlines(rows, now),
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
        const outline = outlineOf(row);
        const { situation, ...brief } = briefOf(outline, jobs, spent);
        return {
          ...outline,
          ...brief,
          row,
          situation: (policy = outline.policy, settingsOf = outline.settingsOf) => ({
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
  async asTheyAre(rows: DecisionSubject[], now: Date): Promise<(Brief | Error)[]> {
    const outlineOf = await this.outlines(rows, now);
    const needs: { id: string; service: Service }[] = [];
    const budgeted: string[] = [];
    const outlines = rows.map((row) => {
      try {
        const outline = outlineOf(row);
        needs.push(...servicesInNeed(outline.situation).map((service) => ({ id: row.id, service })));
        if (outline.situation.settings.scheduling.bytesPerDay !== null) budgeted.push(row.id);
        return outline;
      } catch (error) {
        if (error instanceof Error) return error;
        throw error;
      }
    });
    const [jobs, spent] = await Promise.all([this.latestJobs(rows, needs), this.bytesLastDay(budgeted, now)]);
    return outlines.map((outline) => (outline instanceof Error ? outline : briefOf(outline, jobs, spent)));
  }

  private async outlines(rows: DecisionSubject[], at: Date): Promise<(row: DecisionSubject) => Outline> {
    const [ids, now] = [rows.map(({ id }) => id), at.getTime()];
    const [{ settingsOf, changedAt }, consumers, diagnoses] = await Promise.all([
      this.profiles.current(),
      this.store.db.$queryRaw<ConsumerRow[]>`
        SELECT * FROM consumers WHERE "tableId" = ANY (${ids}::uuid[]) AND "expiresAt" > ${at}`,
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
   * Returns the latest jobs of the `wanted` services, and of the service that each of their tables ran last.
   * For any table in `rows`, it also returns the jobs of each service whose job has not ended, or may have
   * ended since the last observation.
   */
  private async latestJobs(
    rows: DecisionSubject[],
    wanted: { id: string; service: Service }[],
  ): Promise<Map<string, JobRecord[]>> {
    const observedTimes = rows
      .filter((row) => row.observationError === null)
      .map((row) => row.observedAt.getTime());
    const oldestObservedAt = observedTimes.length > 0 ? new Date(Math.min(...observedTimes)) : null;
    const records = await this.store.db.$queryRaw<JobRecord[]>`
      WITH wanted AS (SELECT * FROM jsonb_to_recordset(${JSON.stringify(wanted)}::jsonb) AS each (id uuid, service text)),
      recent AS MATERIALIZED (
        SELECT "tableId", service, "dryRun" FROM jobs WHERE state IN ('queued', 'running')
        UNION ALL SELECT "tableId", service, "dryRun" FROM jobs WHERE "finishedAt" > ${oldestObservedAt}::timestamp),
      pairs AS (
        SELECT id, service FROM wanted
        UNION SELECT "tableId", service FROM recent
          WHERE "tableId" = ANY (${rows.map(({ id }) => id)}::uuid[]) AND service = ANY (${SERVICES}::text[]) AND NOT "dryRun"
        UNION SELECT t.id, last.service FROM (SELECT DISTINCT id FROM wanted) AS t, LATERAL (
          SELECT service FROM jobs WHERE "tableId" = t.id AND service = ANY (${SERVICES}::text[]) AND NOT "dryRun"
          ORDER BY id DESC LIMIT 1) AS last)
      SELECT j.* FROM pairs, LATERAL (
        SELECT id, "tableId", service, state::text, reason, "finishedAt", result ->> 'code' AS code,
          (result #>> '{receipt,before,files}')::float8 AS files,
          (result #>> '{receipt,before,bytes}')::float8 AS bytes,
          (result #>> '{receipt,wallMs}')::float8 AS ms
        FROM jobs WHERE "tableId" = pairs.id AND service = pairs.service AND NOT "dryRun"
        ORDER BY id DESC LIMIT ${JOBS_PER_SERVICE}
      ) j ORDER BY j.id DESC`;
    const byTable = new Map<string, JobRecord[]>();
    for (const record of records)
      byTable.set(record.tableId, [...(byTable.get(record.tableId) ?? []), record]);
    return byTable;
  }

  private async bytesLastDay(ids: string[], now: Date): Promise<Map<string, number>> {
    if (ids.length === 0) return new Map();
    const since = new Date(now.getTime() - 86_400_000);
    const sums = await this.store.db.$queryRaw<{ tableId: string; bytes: number | null }[]>`
      SELECT "tableId", sum((result #>> '{receipt,before,bytes}')::float8) AS bytes FROM jobs
      WHERE "tableId" = ANY(${ids}::uuid[]) AND service IN ('compaction', 'clustering') AND "finishedAt" > ${since}
      GROUP BY "tableId"`;
    return new Map(sums.map(({ tableId, bytes }) => [tableId, bytes ?? 0]));
  }
}

function briefOf(
  { row, hasHadQuickCheck, situation }: Outline,
  jobs: Map<string, JobRecord[]>,
  spent: Map<string, number>,
): Brief {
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
