import { findingSchema, type Finding } from '@laketender/contracts/decisions';
import { diagnosisSchema, type Diagnosis } from '@laketender/contracts/doctor';
import type { TablePolicy } from '@laketender/contracts/profiles';
import { overridesSchema, type Overrides } from '@laketender/contracts/settings';
import type { Table } from '@laketender/contracts/tables';
import { AT_ONCE, databaseNow } from './clock.ts';
import type { Examination, PrismaClient } from './generated/client.ts';
import { toTablePolicy, toTableSettings } from './rows.ts';
import { storable, storableJson } from './storable.ts';

/** A table, with all that the database knows that the doctor's checks need. */
export interface DiagnosticInput extends Pick<Table, 'id' | 'name' | 'path' | 'lock' | 'writer'> {
  now: number;
  policy: TablePolicy;
  profiles: Map<string, Overrides>;
  managedSince: number;
  checkpoints: { name: string; instant: string }[];
  savedProperties: string | undefined;
  hasMasks: boolean;
  symptoms: Finding[];
  /** The result of the last full check that produced one. */
  diagnosis: Diagnosis | null;
}

export interface CheckupTurn {
  tableId: string;
  startedAt: Date;
}

/**
 * Stores the doctor's findings: those of quick checks, which read the timeline at observations, and those of
 * full checks, which read all of storage.
 */
export class Examinations {
  constructor(private readonly db: PrismaClient) {}

  /** Loads what the doctor needs to check a table. Returns undefined if the table has been unregistered. */
  async diagnosticInputOf(id: string): Promise<DiagnosticInput | undefined> {
    const now = await databaseNow(this.db);
    const include = { examination: true, masking: true, consumers: { where: { expiresAt: { gt: now } } } };
    const [row, profiles] = await Promise.all([
      this.db.table.findUnique({ where: { id }, omit: { facts: true }, include }),
      this.db.profile.findMany(),
    ]);
    if (!row) return undefined;
    const { name, path, managedSince, consumers, examination } = row;
    const properties = examination?.properties;
    return {
      ...{ id, name, path, now: now.getTime(), managedSince: managedSince.getTime() },
      ...toTableSettings(row),
      policy: toTablePolicy(row),
      profiles: new Map(profiles.map((each) => [each.name, overridesSchema.parse(each.settings)])),
      checkpoints: consumers.map(({ name, instant }) => ({ name, instant })),
      savedProperties: properties ? Buffer.from(properties).toString('latin1') : undefined,
      hasMasks: row.masking !== null,
      symptoms: findingSchema.array().parse(examination?.symptoms ?? []),
      diagnosis: diagnosisSchema.nullable().parse(examination?.diagnosis ?? null),
    };
  }

  /**
   * Stores the findings of a quick check, unless an observation that began later has stored its own. If
   * `properties` is null, as when the file is damaged, the saved copy stays.
   */
  async saveQuickCheck(
    tableId: string,
    at: Date,
    symptoms: Finding[],
    properties: Buffer | null,
  ): Promise<void> {
    await this.db.$executeRaw`
      INSERT INTO examinations ("tableId", "examinedAt", symptoms, properties, "nextCheckupAt")
      SELECT id, ${at}, ${JSON.stringify(storableJson(symptoms))}::jsonb, decode(${properties?.toString('hex') ?? null}, 'hex'), ${at}
      FROM tables WHERE id = ${tableId}::uuid
      ON CONFLICT ("tableId") DO UPDATE SET "examinedAt" = excluded."examinedAt", symptoms = excluded.symptoms,
        properties = coalesce(excluded.properties, examinations.properties)
      WHERE examinations."examinedAt" <= excluded."examinedAt"`;
  }

  /** Requests an immediate observation, whose quick check reads the whole timeline again. */
  async requestObservation(tableId: string): Promise<void> {
    await this.db.examination.updateMany({ where: { tableId }, data: { examinedAt: AT_ONCE } });
    await this.db.table.updateMany({ where: { id: tableId }, data: { nextObservationAt: AT_ONCE } });
  }

  /** Requests a full check. With `afresh`, the check also reads what earlier checks have found correct. */
  async askForCheckup(tableId: string, { afresh = false } = {}): Promise<void> {
    await this.db.$executeRaw`
      INSERT INTO examinations ("tableId", "examinedAt", "nextCheckupAt")
      SELECT id, 'epoch', 'epoch' FROM tables WHERE id = ${tableId}::uuid
      ON CONFLICT ("tableId") DO UPDATE SET "nextCheckupAt" = 'epoch', diagnosis = CASE WHEN ${afresh}
        THEN jsonb_set(examinations.diagnosis, '{settled}', '{"counted": []}') ELSE examinations.diagnosis END`;
  }

  /**
   * Claims the pool's table that has waited longest for a full check. If this process dies, the check is due
   * again after `limitMs`.
   */
  async takeCheckup(pool: string, onlyAsked: boolean, limitMs: number): Promise<CheckupTurn | undefined> {
    const [turn] = await this.db.$queryRaw<CheckupTurn[]>`
      WITH due AS MATERIALIZED (
        SELECT "tableId" FROM examinations JOIN tables ON tables.id = "tableId"
        WHERE pool = ${pool}
          AND "nextCheckupAt" <= CASE WHEN ${onlyAsked} THEN 'epoch' ELSE now() AT TIME ZONE 'UTC' END
        ORDER BY "nextCheckupAt" LIMIT 1 FOR NO KEY UPDATE OF examinations SKIP LOCKED)
      UPDATE examinations SET "isInCheckup" = true,
        "nextCheckupAt" = now() AT TIME ZONE 'UTC' + ${limitMs}::float8 * interval '1 millisecond'
      FROM due WHERE examinations."tableId" = due."tableId"
      RETURNING due."tableId", date_trunc('milliseconds', now() AT TIME ZONE 'UTC') AS "startedAt"`;
    return turn;
  }

  /**
   * Stores the result of a full check, unless one that began later has stored its own. A check that was
   * requested meanwhile stays due. After an error, the earlier findings stay.
   */
  async keepCheckup(
    { tableId, startedAt }: CheckupTurn,
    result: Diagnosis | { error: string },
    next: Date,
  ): Promise<void> {
    const [diagnosis, error] =
      'error' in result ? [null, storable(result.error)] : [JSON.stringify(storableJson(result)), null];
    await this.db.$executeRaw`
      UPDATE examinations SET "checkedAt" = ${startedAt}, "isInCheckup" = false, "checkupError" = ${error},
        diagnosis = coalesce(${diagnosis}::jsonb, diagnosis),
        "nextCheckupAt" = CASE WHEN "nextCheckupAt" > 'epoch' THEN ${next}::timestamp ELSE 'epoch' END
      WHERE "tableId" = ${tableId}::uuid AND coalesce("checkedAt", 'epoch') <= ${startedAt}`;
    await this.db.table.updateMany({ where: { id: tableId }, data: { nextDecisionAt: AT_ONCE } });
  }
}

/** All the doctor's findings on a table. */
export function allFindingsOf({
  symptoms,
  diagnosis,
}: Pick<Examination, 'symptoms' | 'diagnosis'>): Finding[] {
  return [
    ...findingSchema.array().parse(symptoms),
    ...(diagnosisSchema.nullable().parse(diagnosis)?.findings ?? []),
  ];
}
