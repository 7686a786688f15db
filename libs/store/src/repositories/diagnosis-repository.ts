import { findingSchema, type Finding } from '@laketender/contracts/decisions';
import { diagnosisSchema, type Diagnosis } from '@laketender/contracts/doctor';
import type { TablePolicy } from '@laketender/contracts/profiles';
import { overridesSchema, type Overrides } from '@laketender/contracts/settings';
import type { Table } from '@laketender/contracts/tables';
import type { TableDiagnosis } from '../generated/client.ts';
import { toTablePolicy, toTableSettings } from '../rows/conversions.ts';
import { databaseNow, fromNow, NOW } from '../sql/statements.ts';
import { storable, storableJson } from '../text/storable.ts';
import type { ClaimedObservation } from './observation-repository.ts';
import { Repository } from './repository.ts';
import { ScheduleRepository } from './schedule-repository.ts';

/** A table, with all that the database knows that the doctor's checks need. */
export interface DiagnosticInput extends Pick<Table, 'id' | 'name' | 'path' | 'lock' | 'writer'> {
  now: number;
  policy: TablePolicy;
  profiles: Map<string, Overrides>;
  managedSince: number;
  checkpoints: { name: string; instant: string }[];
  savedProperties: string | undefined;
  hasMasks: boolean;
  quickFindings: Finding[];
  /** The result of the last full check that produced one. */
  diagnosis: Diagnosis | null;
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

  /**
   * All the doctor's findings on each of these tables, by id. A table that it has not yet checked is left
   * out.
   */
  async findingsOf(tableIds: string[]): Promise<Map<string, () => Finding[]>> {
    const rows = await this.db.$queryRaw<Pick<TableDiagnosis, 'tableId' | 'quickFindings' | 'fullCheck'>[]>`
      SELECT "tableId", "quickFindings", "fullCheck" FROM table_diagnoses WHERE "tableId" = ANY (${tableIds}::uuid[])`;
    // Each table's findings are parsed on demand, so that a row which does not parse fails only its own
    // table.
    return new Map(
      rows.map(({ tableId, quickFindings, fullCheck }) => [
        tableId,
        () => [
          ...findingSchema.array().parse(quickFindings),
          ...(diagnosisSchema.nullable().parse(fullCheck)?.findings ?? []),
        ],
      ]),
    );
  }

  /** Loads what the doctor needs to check a table. Returns undefined if the table has been unregistered. */
  async diagnosticInputOf(id: string): Promise<DiagnosticInput | undefined> {
    const now = await databaseNow(this.db);
    const include = { diagnosis: true, masking: true, consumers: { where: { expiresAt: { gt: now } } } };
    const [row, profiles] = await Promise.all([
      this.db.table.findUnique({ where: { id }, include }),
      this.db.profile.findMany(),
    ]);
    if (!row) return undefined;
    const { name, path, managedSince, consumers, diagnosis } = row;
    const properties = diagnosis?.properties;
    return {
      id,
      name,
      path,
      now: now.getTime(),
      managedSince: managedSince.getTime(),
      ...toTableSettings(row),
      policy: toTablePolicy(row),
      profiles: new Map(profiles.map((each) => [each.name, overridesSchema.parse(each.settings)])),
      checkpoints: consumers.map(({ name, instant }) => ({ name, instant })),
      savedProperties: properties ? Buffer.from(properties).toString('latin1') : undefined,
      hasMasks: row.masking !== null,
      quickFindings: findingSchema.array().parse(diagnosis?.quickFindings ?? []),
      diagnosis: diagnosisSchema.nullable().parse(diagnosis?.fullCheck ?? null),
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
