import { decisionSchema, factsSchema, SCHEDULED_SERVICES, writerEvidenceSchema } from '@laketender/contracts';
import type { JobState, Service, TablePolicy } from '@laketender/contracts';
import {
  profilesOf,
  resolveSettings,
  servicesInNeed,
  type PastJob,
  type ProfileSettings,
  type Resolved,
  type Situation,
} from '@laketender/policy';
import {
  ailmentsOf,
  Store,
  toTablePolicy,
  toTableSettings,
  type ConsumerRow,
  type TableRow,
} from '@laketender/store';
import { Injectable } from '@nestjs/common';
import { ProfilesService } from '../profiles/profiles.service.ts';
import { noSuchTable } from '../tables/no-such-table.ts';

/** The longest pause after failures is reached within so many. */
const JOBS_A_SERVICE = 8;
const SERVICES: Service[] = [...SCHEDULED_SERVICES, 'restore', 'repair'];

const previousSchema = decisionSchema.pick({ service: true, state: true, dueSince: true }).array();

/** The columns that a decision rests on. */
export type Subject = Pick<
  TableRow,
  | 'id'
  | 'name'
  | 'profile'
  | 'overrides'
  | 'switches'
  | 'managedSince'
  | 'pool'
  | 'lock'
  | 'writer'
  | 'writerEvidence'
  | 'paused'
  | 'observedAt'
  | 'observationError'
  | 'facts'
  | 'decisions'
>;

/** A table, with all that the database knows for a decision about it. */
export interface DecisionInput {
  row: TableRow;
  policy: TablePolicy;
  settingsOf: ProfileSettings;
  /** The job that the next would follow. */
  lastJobId: string | null;
  /** A job has ended since storage was last looked at, or the doctor has yet to see the table. */
  isStale: boolean;
  /** As it is, or as it would be with another policy or other profiles. */
  situation: (policy?: TablePolicy, settingsOf?: ProfileSettings) => Situation & Resolved;
}

/** What `Situations.asTheyAre` gives. It lacks the jobs that only other settings would make count. */
export type Brief = Pick<DecisionInput, 'lastJobId' | 'isStale'> & { situation: Situation & Resolved };

/** A table as it would be without any jobs. */
interface Outline extends Pick<DecisionInput, 'policy' | 'settingsOf'> {
  row: Subject;
  isExamined: boolean;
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

/** Gathers what decisions rest on, in a fixed number of queries for any number of tables. */
@Injectable()
export class Situations {
  constructor(
    private readonly store: Store,
    private readonly profiles: ProfilesService,
  ) {}

  async ofTable(id: string): Promise<DecisionInput> {
    const [input] = await this.of(await this.store.db.table.findMany({ where: { id } }));
    if (!input) throw noSuchTable(id);
    return input;
  }

  /** Leaves out a table that has never been looked at. */
  async of(rows: TableRow[]): Promise<DecisionInput[]> {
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
   * For deciding under the settings in force, which takes the past jobs of only the services in need. Most tables
   * have none. A row that cannot be understood gives its error.
   */
  async asTheyAre(rows: Subject[], now: Date): Promise<(Brief | Error)[]> {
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

  private async outlines(rows: Subject[], at: Date): Promise<(row: Subject) => Outline> {
    const [ids, now] = [rows.map(({ id }) => id), at.getTime()];
    const [{ settingsOf, changedAt }, consumers, examinations] = await Promise.all([
      this.profiles.current(),
      this.store.db.$queryRaw<ConsumerRow[]>`
        SELECT * FROM consumers WHERE "tableId" = ANY (${ids}::uuid[]) AND "expiresAt" > ${at}`,
      this.store.db.$queryRaw<({ tableId: string } & Parameters<typeof ailmentsOf>[0])[]>`
        SELECT "tableId", symptoms, diagnosis FROM examinations WHERE "tableId" = ANY (${ids}::uuid[])`,
    ]);
    const examined = new Map(examinations.map((each) => [each.tableId, each]));
    // Many tables share a policy, and resolving one costs more than a decision.
    const policies = new Map<string, { policy: TablePolicy; resolved: Resolved }>();
    return (row) => {
      const key = JSON.stringify([row.profile, row.overrides, row.switches]);
      const policy = policies.get(key)?.policy ?? toTablePolicy(row);
      const resolved = policies.get(key)?.resolved ?? resolveSettings(policy, settingsOf, now);
      policies.set(key, { policy, resolved });
      const examination = examined.get(row.id);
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
        ailments: examination ? ailmentsOf(examination) : [],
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
      return { row, policy, settingsOf, isExamined: examination !== undefined, situation };
    };
  }

  /**
   * The latest jobs of the services that are `wanted`, and of the one that each of their tables ran last. On any of
   * `rows`, also those of a service whose job has not ended, or may have ended since the last look.
   */
  private async latestJobs(
    rows: Subject[],
    wanted: { id: string; service: Service }[],
  ): Promise<Map<string, JobRecord[]>> {
    const looks = rows.filter((row) => row.observationError === null).map((row) => row.observedAt.getTime());
    const oldestLook = looks.length > 0 ? new Date(Math.min(...looks)) : null;
    const records = await this.store.db.$queryRaw<JobRecord[]>`
      WITH wanted AS (SELECT * FROM jsonb_to_recordset(${JSON.stringify(wanted)}::jsonb) AS each (id uuid, service text)),
      recent AS MATERIALIZED (
        SELECT "tableId", service, "dryRun" FROM jobs WHERE state IN ('queued', 'running')
        UNION ALL SELECT "tableId", service, "dryRun" FROM jobs WHERE "finishedAt" > ${oldestLook}::timestamp),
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
        ORDER BY id DESC LIMIT ${JOBS_A_SERVICE}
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
  { row, isExamined, situation }: Outline,
  jobs: Map<string, JobRecord[]>,
  spent: Map<string, number>,
): Brief {
  const own = jobs.get(row.id) ?? [];
  const hasEndedSinceLook = own.some(({ finishedAt }) => finishedAt !== null && finishedAt > row.observedAt);
  return {
    lastJobId: own[0]?.id ?? null,
    isStale: row.observationError === null && (!isExamined || hasEndedSinceLook),
    situation: { ...situation, jobs: own.map(toPastJob), bytesLastDay: spent.get(row.id) ?? 0 },
  };
}

function toPastJob({ service, state, reason, code, finishedAt, files, bytes, ms }: JobRecord): PastJob {
  const took = files === null || bytes === null || ms === null ? null : { files, bytes, ms };
  return { service, state, reason, code, endedAt: finishedAt?.getTime() ?? null, took };
}
