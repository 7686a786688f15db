import { findingSchema, type Finding } from '@laketender/contracts/decisions';
import { diagnosisSchema, type Diagnosis } from '@laketender/contracts/doctor';
import type { TablePolicy } from '@laketender/contracts/profiles';
import { overridesSchema, type Overrides } from '@laketender/contracts/settings';
import type { Table } from '@laketender/contracts/tables';
import { Prisma, type TableDiagnosis } from '../generated/client.ts';
import { toTablePolicy, toTableSettings } from '../rows/conversions.ts';
import type { TableRow } from '../rows/models.ts';
import { fromNow, NOW } from '../sql/statements.ts';
import { storable, storableJson } from '../text/storable.ts';
import type { ClaimedObservation } from './observation-repository.ts';
import { usesProfile } from './profile-repository.ts';
import { Repository } from './repository.ts';
import { ScheduleRepository } from './schedule-repository.ts';

/** A table, with all that the database knows that the doctor's checks need. */
export interface DiagnosticInput extends Pick<Table, 'id' | 'name' | 'path' | 'lock' | 'writer'> {
  now: number;
  policy: TablePolicy;
  /** Those that the policy names. */
  profiles: Map<string, Overrides>;
  managedSince: number;
  checkpoints: { name: string; instant: string }[];
  savedProperties: string | undefined;
  hasMasks: boolean;
  quickFindings: Finding[];
  /** The result of the last full check that produced one. */
  diagnosis: Diagnosis | null;
}

interface DiagnosticRow extends TableRow, Pick<TableDiagnosis, 'quickFindings' | 'fullCheck'> {
  now: Date;
  /** In hexadecimal. */
  properties: string | null;
  hasMasks: boolean;
  profiles: Record<string, unknown> | null;
  checkpoints: DiagnosticInput['checkpoints'] | null;
}

export interface StartedFullCheck {
  tableId: string;
  startedAt: Date;
}

/**
 * Stores the doctor's findings: those of quick checks, which read the timeline at observations, and those of
 * full checks, which read all of storage.
 */
export class DiagnosisRepository extends Repository {
  private readonly schedules = new ScheduleRepository(this.db, this.announce);

  find(tableId: string): Promise<TableDiagnosis | null> {
    return this.db.tableDiagnosis.findUnique({ where: { tableId } });
  }

  /** Loads what the doctor needs to check a table. Returns undefined if the table has been unregistered. */
  async diagnosticInputOf(id: string): Promise<DiagnosticInput | undefined> {
    // It is one statement, since a large fleet has dozens of quick checks a second.
    const [row] = await this.db.$queryRaw<DiagnosticRow[]>`
      SELECT tables.*, ${NOW} AS now, "quickFindings", "fullCheck", encode(properties, 'hex') AS properties,
        EXISTS (SELECT FROM maskings WHERE "tableId" = id) AS "hasMasks",
        (SELECT json_object_agg(profiles.name, settings) FROM profiles WHERE ${usesProfile(Prisma.sql`profiles.name`)}) AS profiles,
        (SELECT json_agg(json_build_object('name', consumers.name, 'instant', instant)) FROM consumers
          WHERE "tableId" = id AND "expiresAt" > ${NOW}) AS checkpoints
      FROM tables LEFT JOIN table_diagnoses ON "tableId" = id WHERE id = ${id}::uuid`;
    if (!row) return undefined;
    const { name, path, managedSince, properties, hasMasks } = row;
    return {
      id,
      name,
      path,
      now: row.now.getTime(),
      managedSince: managedSince.getTime(),
      ...toTableSettings(row),
      policy: toTablePolicy(row),
      profiles: new Map(
        Object.entries(row.profiles ?? {}).map(([name, settings]) => [name, overridesSchema.parse(settings)]),
      ),
      checkpoints: row.checkpoints ?? [],
      savedProperties: properties === null ? undefined : Buffer.from(properties, 'hex').toString('latin1'),
      hasMasks,
      quickFindings: findingSchema.array().parse(row.quickFindings ?? []),
      diagnosis: diagnosisSchema.nullable().parse(row.fullCheck),
    };
  }

  /**
   * Stores the findings of a quick check, unless an observation that began later has stored its own. If
   * `properties` is null, as when the file is damaged, the saved copy stays.
   */
  async saveQuickCheck(
    { id, startedAt, quickCheckAt, isRereadRequested }: ClaimedObservation,
    findings: Finding[],
    properties: Buffer | null,
  ): Promise<void> {
    await this.db.$executeRaw`
      INSERT INTO table_diagnoses AS old ("tableId", "quickCheckAt", "quickFindings", properties, "nextFullCheckAt")
      SELECT id, ${startedAt}, ${JSON.stringify(storableJson(findings))}::jsonb,
        decode(${properties?.toString('hex') ?? null}, 'hex'), ${startedAt}
      FROM tables WHERE id = ${id}::uuid
      ON CONFLICT ("tableId") DO UPDATE SET "quickCheckAt" = excluded."quickCheckAt",
        "quickFindings" = excluded."quickFindings", properties = coalesce(excluded.properties, old.properties),
        "isRereadRequested" = old."isRereadRequested" AND NOT ${isRereadRequested}
      WHERE old."quickCheckAt" > excluded."quickCheckAt" IS NOT TRUE`;
    if (quickCheckAt === null) this.announce('full-check', id);
  }

  /** Requests an observation whose quick check reads the whole timeline again. */
  async requestQuickCheck(tableId: string): Promise<void> {
    await this.db.tableDiagnosis.updateMany({ where: { tableId }, data: { isRereadRequested: true } });
    await this.schedules.requestObservation(tableId);
  }

  /** With `afresh`, the check also reads what earlier checks have found correct. */
  async requestFullCheck(tableId: string, { afresh = false } = {}): Promise<void> {
    await this.db.$executeRaw`
      INSERT INTO table_diagnoses AS old ("tableId", "isRereadRequested", "isFullCheckRequested", "nextFullCheckAt")
      SELECT id, true, true, ${NOW} FROM tables WHERE id = ${tableId}::uuid
      ON CONFLICT ("tableId") DO UPDATE SET "isFullCheckRequested" = true, "fullCheck" = CASE WHEN ${afresh}
        THEN jsonb_set(old."fullCheck", '{settled}', '{"counted": []}') ELSE old."fullCheck" END`;
    this.announce('full-check', tableId);
  }

  /** If the process dies during the check, the table's next full check is due after `retryMs`. */
  async startFullCheck(
    tableId: string,
    holder: string,
    retryMs: number,
  ): Promise<StartedFullCheck | undefined> {
    const [started] = await this.db.$queryRaw<StartedFullCheck[]>`
      UPDATE table_diagnoses SET holder = ${holder}::uuid, "isFullCheckRequested" = false,
        "nextFullCheckAt" = ${fromNow(retryMs)}
      WHERE "tableId" = ${tableId}::uuid RETURNING "tableId", ${NOW} AS "startedAt"`;
    return started;
  }

  /**
   * Stores the result of a full check, unless one that began later has stored its own. After an error, the
   * earlier findings stay.
   */
  async saveFullCheck(
    { tableId, startedAt }: StartedFullCheck,
    result: Diagnosis | { error: string },
    nextAt: Date,
  ): Promise<void> {
    await this.db.tableDiagnosis.updateMany({
      where: { tableId, OR: [{ fullCheckAt: null }, { fullCheckAt: { lte: startedAt } }] },
      data: {
        holder: null,
        fullCheckAt: startedAt,
        nextFullCheckAt: nextAt,
        ...('error' in result
          ? { fullCheckError: storable(result.error) }
          : { fullCheckError: null, fullCheck: storableJson(result) }),
      },
    });
    await this.schedules.requestDecision(tableId);
  }
}
