import { decisionSchema, factsSchema, SCHEDULED_SERVICES } from '@laketender/contracts';
import type { JobState, Service, TablePolicy } from '@laketender/contracts';
import {
  profilesOf,
  resolveSettings,
  type PastJob,
  type ProfileSettings,
  type Resolved,
  type Situation,
} from '@laketender/policy';
import { ailmentsOf, Store, toTablePolicy, toTableSettings, type TableRow } from '@laketender/store';
import { Injectable } from '@nestjs/common';
import { ProfilesService } from '../profiles/profiles.service.ts';
import { noSuchTable } from '../tables/no-such-table.ts';

/** The longest pause after failures is reached within so many. */
const JOBS_A_SERVICE = 8;

/** A table, with all that the database knows for a decision about it. */
export interface Dossier {
  row: TableRow;
  policy: TablePolicy;
  settingsOf: ProfileSettings;
  lastJobId: string | null;
  /** A job has ended since storage was last looked at, or the doctor has yet to see the table. */
  isStale: boolean;
  /** As it is, or as it would be with another policy or other profiles. */
  situation: (policy?: TablePolicy, settingsOf?: ProfileSettings) => Situation & Resolved;
}

interface JobRecord {
  id: string;
  tableId: string;
  service: Service;
  state: JobState;
  reason: string;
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

  async ofTable(id: string): Promise<Dossier> {
    const [dossier] = await this.of(await this.store.db.table.findMany({ where: { id } }));
    if (!dossier) throw noSuchTable(id);
    return dossier;
  }

  /** Leaves out a table that has never been looked at. */
  async of(rows: TableRow[]): Promise<Dossier[]> {
    const ids = rows.map(({ id }) => id);
    const now = await this.store.now();
    const [profiles, jobs, spent, consumers, examinations] = await Promise.all([
      this.profiles.current(),
      this.latestJobs(ids),
      this.bytesSince(ids, new Date(now.getTime() - 86_400_000)),
      this.store.db.consumer.findMany({ where: { tableId: { in: ids }, expiresAt: { gt: now } } }),
      this.store.db.examination.findMany({
        where: { tableId: { in: ids } },
        select: { tableId: true, symptoms: true, diagnosis: true },
      }),
    ]);
    const ailments = new Map(examinations.map((each) => [each.tableId, ailmentsOf(each)]));
    return rows
      .filter(({ facts }) => facts !== null)
      .map((row) => {
        const own = jobs.get(row.id) ?? [];
        const policy = toTablePolicy(row);
        const known = {
          ...toTableSettings(row),
          now: now.getTime(),
          facts: factsSchema.parse(row.facts),
          observationError: row.observationError,
          ailments: ailments.get(row.id) ?? [],
          managedSince: row.managedSince.getTime(),
          changedAt: Math.max(
            row.managedSince.getTime(),
            ...profilesOf(policy).map((name) => profiles.changedAt.get(name) ?? 0),
          ),
          checkpoints: consumers
            .filter(({ tableId }) => tableId === row.id)
            .map(({ name, instant, expiresAt }) => ({ name, instant, expiresAt: expiresAt.getTime() })),
          jobs: own.map(toPastJob),
          bytesLastDay: spent.get(row.id) ?? 0,
          previous: decisionSchema.array().parse(row.decisions),
        };
        return {
          row,
          policy,
          settingsOf: profiles.settingsOf,
          lastJobId: own[0]?.id ?? null,
          isStale:
            row.observationError === null &&
            (!ailments.has(row.id) ||
              own.some(({ finishedAt }) => finishedAt !== null && finishedAt > row.observedAt)),
          situation: (other = policy, settingsOf = profiles.settingsOf) => ({
            ...known,
            ...resolveSettings(other, settingsOf, known.now),
          }),
        };
      });
  }

  private async latestJobs(ids: string[]): Promise<Map<string, JobRecord[]>> {
    const services = [...SCHEDULED_SERVICES, 'restore', 'repair'];
    const records = await this.store.db.$queryRaw<JobRecord[]>`
      SELECT j.* FROM unnest(${ids}::uuid[]) t(id), unnest(${services}::text[]) s(name), LATERAL (
        SELECT id, "tableId", service, state::text, reason, "finishedAt",
          (result #>> '{receipt,before,files}')::float8 AS files,
          (result #>> '{receipt,before,bytes}')::float8 AS bytes,
          (result #>> '{receipt,wallMs}')::float8 AS ms
        FROM jobs WHERE "tableId" = t.id AND service = s.name AND NOT "dryRun" ORDER BY id DESC LIMIT ${JOBS_A_SERVICE}
      ) j ORDER BY j.id DESC`;
    const byTable = new Map<string, JobRecord[]>();
    for (const record of records)
      byTable.set(record.tableId, [...(byTable.get(record.tableId) ?? []), record]);
    return byTable;
  }

  private async bytesSince(ids: string[], since: Date): Promise<Map<string, number>> {
    const sums = await this.store.db.$queryRaw<{ tableId: string; bytes: number | null }[]>`
      SELECT "tableId", sum((result #>> '{receipt,before,bytes}')::float8) AS bytes FROM jobs
      WHERE "tableId" = ANY(${ids}::uuid[]) AND service IN ('compaction', 'clustering') AND "finishedAt" > ${since}
      GROUP BY "tableId"`;
    return new Map(sums.map(({ tableId, bytes }) => [tableId, bytes ?? 0]));
  }
}

function toPastJob({ service, state, reason, finishedAt, files, bytes, ms }: JobRecord): PastJob {
  const took = files === null || bytes === null || ms === null ? null : { files, bytes, ms };
  return { service, state, reason, endedAt: finishedAt?.getTime() ?? null, took };
}
