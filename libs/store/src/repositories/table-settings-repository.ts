import type { TablePolicy } from '@laketender/contracts/profiles';
import type { BulkChange, TableChange } from '@laketender/contracts/tables';
import type { TableRow } from '../rows/models.ts';
import { isUniqueViolation, nullableJson } from '../sql/statements.ts';
import { Repository, type PageRange } from './repository.ts';
import type { RevisionRow } from './revision.ts';
import { ScheduleRepository } from './schedule-repository.ts';

type Revised = Pick<TableRow, 'id' | 'version'>;

/** A value that is left out stays as it is. */
type TableSettingsChange = Omit<TableChange, keyof TablePolicy> &
  Partial<Pick<TableRow, 'writerEvidence' | 'managedSince'>>;

/** Changes the settings of registered tables, and keeps the revisions of their policies. */
export class TableSettingsRepository extends Repository {
  private readonly schedules = new ScheduleRepository(this.db, this.announce);

  /**
   * Changes settings outside the policy. Call it in a transaction. Returns false if the new name is taken.
   */
  async change(id: string, change: TableSettingsChange): Promise<boolean> {
    try {
      await this.db.table.updateMany({ where: { id }, data: { ...change, lock: nullableJson(change.lock) } });
    } catch (error) {
      if (isUniqueViolation(error)) return false;
      throw error;
    }
    await this.schedules.requestObservation(id);
    await this.schedules.requestDecision(id);
    return true;
  }

  /**
   * Records the result of a check of the writers' settings, unless the table's lock has changed since it was
   * read.
   */
  async recordWriterCheck({ id, lock }: Pick<TableRow, 'id' | 'lock'>, isSafe: boolean): Promise<void> {
    if (lock === null) return;
    await this.db.table.updateMany({
      where: { id, lock: { equals: lock }, writerEvidence: isSafe ? undefined : 'check' },
      data: { writerEvidence: isSafe ? 'check' : null },
    });
    await this.schedules.requestDecision(id);
  }

  /** Records the policy of a newly registered table as its revision 1. */
  async addFirstRevision(tableId: string, value: TablePolicy, changedBy: string): Promise<void> {
    await this.db.settingsRevision.create({ data: { tableId, version: 1, value, changedBy } });
  }

  /**
   * Saves a policy as the next revision. Call it in a transaction. Returns false if someone else has saved
   * one first.
   */
  async savePolicy(
    { id, version: current }: Revised,
    value: TablePolicy,
    changedBy: string,
  ): Promise<boolean> {
    const version = current + 1;
    const data = { ...value, version, managedSince: new Date() };
    if ((await this.db.table.updateMany({ where: { id, version: current }, data })).count === 0) return false;
    await this.db.settingsRevision.create({ data: { tableId: id, version, value, changedBy } });
    await this.schedules.requestDecision(id);
    return true;
  }

  /**
   * Changes many tables, and returns how many. Call it in a transaction. A table whose policy has a later
   * revision than its row is skipped. A new profile creates a revision.
   */
  async changeMany(rows: Revised[], change: BulkChange['change'], changedBy: string): Promise<number> {
    const { profile = null, pool = null, paused = null, owner, addTags = [], removeTags = [] } = change;
    const bearsOnDecisions = (profile ?? pool ?? paused) !== null;
    const checked = JSON.stringify(rows.map(({ id, version }) => ({ id, version })));
    const [{ count }] = await this.db.$queryRaw<[{ count: number }]>`
      WITH changed AS (
        UPDATE tables SET
          profile = coalesce(${profile}::text, profile),
          version = tables.version + coalesce(profile <> ${profile}::text, false)::int,
          pool = coalesce(${pool}::text, pool),
          paused = coalesce(${paused}::boolean, paused),
          owner = CASE WHEN ${owner === undefined} THEN owner ELSE ${owner ?? null}::text END,
          tags = ARRAY(
            SELECT tag FROM unnest(tags || ${addTags}::text[]) WITH ORDINALITY AS each (tag, place)
            WHERE tag <> ALL (${removeTags}::text[]) GROUP BY tag ORDER BY min(each.place)),
          "managedSince" = CASE WHEN ${bearsOnDecisions} THEN now() AT TIME ZONE 'UTC' ELSE "managedSince" END
        FROM jsonb_to_recordset(${checked}::jsonb) AS checked (id uuid, version int)
        WHERE tables.id = checked.id AND tables.version = checked.version
        RETURNING tables.id, tables.version, tables.version > checked.version AS "isNew", profile, overrides, switches
      ), versions AS (
        INSERT INTO table_versions ("tableId", version, value, "changedBy", "changedAt")
        SELECT id, version, jsonb_build_object('profile', profile, 'overrides', overrides, 'switches', switches),
          ${changedBy}, now() AT TIME ZONE 'UTC'
        FROM changed WHERE "isNew"
      )
      SELECT count(*)::int AS count FROM changed`;
    if (bearsOnDecisions) await this.schedules.requestDecision(...rows.map(({ id }) => id));
    return count;
  }

  /** Lists the revisions of a table's policy, newest first. */
  revisionsOf(tableId: string, { after, take }: PageRange<number>): Promise<RevisionRow[]> {
    return this.db.settingsRevision.findMany({
      where: { tableId, version: { lt: after } },
      orderBy: { version: 'desc' },
      take,
    });
  }

  findRevision(tableId: string, version: number): Promise<RevisionRow | null> {
    return this.db.settingsRevision.findUnique({ where: { tableId_version: { tableId, version } } });
  }
}
