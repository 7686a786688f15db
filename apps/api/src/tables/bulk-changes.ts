import { MAX_TAGS, type BulkChange, type BulkOutcome } from '@laketender/contracts/tables';
import type { Caller } from '@laketender/contracts/tokens';
import type { Repositories } from '@laketender/store/repositories';
import { toTablePolicy, type TableRow } from '@laketender/store/rows';
import { Store } from '@laketender/store/store';
import { Injectable, UnprocessableEntityException } from '@nestjs/common';
import { checkOwner } from '../auth/teams.ts';
import { TablePolicies } from '../profiles/table-policies.ts';

type Chosen = Pick<TableRow, 'id' | 'name' | 'version' | 'profile' | 'overrides' | 'switches' | 'tags'>;

/**
 * Changes are written in batches, since the embedded database serves no other query while a statement runs.
 */
const BATCH = 1000;

/** Validates a bulk change against every table that it names before applying it to any. */
@Injectable()
export class BulkChanges {
  constructor(
    private readonly store: Store,
    private readonly policies: TablePolicies,
  ) {}

  async apply({ tables, change }: BulkChange, caller: Caller): Promise<BulkOutcome> {
    checkOwner(caller, change.owner);
    const rows = await this.store.tables.policiesOf(tables, caller.teams);
    checkTags(rows, change);
    if (change.profile !== undefined) await this.checkProfile(rows, change.profile, caller);
    let changed = 0;
    for (let start = 0; start < rows.length; start += BATCH) {
      const batch = rows.slice(start, start + BATCH);
      changed += await this.store.transaction((tx) => this.write(tx, batch, change, caller.name));
    }
    if (change.pool !== undefined) await this.store.jobs.followTables(rows.map(({ id }) => id));
    return { matched: rows.length, changed };
  }

  private async checkProfile(rows: Chosen[], profile: string, caller: Caller): Promise<void> {
    await this.policies.check({ profile, overrides: {}, switches: [] });
    const distinct = new Map(
      rows.map((row) => [JSON.stringify([row.profile, row.overrides, row.switches]), row]),
    );
    for (const row of distinct.values()) {
      const before = toTablePolicy(row);
      await this.policies.checkChange(before, { ...before, profile }, caller).catch((error: unknown) => {
        if (!(error instanceof UnprocessableEntityException)) throw error;
        throw new UnprocessableEntityException(`${row.name}: ${error.message} No table was changed.`);
      });
    }
  }

  /**
   * Applies the change and returns the number of tables changed. A table whose settings version has changed
   * since validation is skipped. A new profile creates a new version.
   */
  private async write(
    tx: Repositories,
    rows: Chosen[],
    change: BulkChange['change'],
    changedBy: string,
  ): Promise<number> {
    const { profile = null, pool = null, paused = null, owner, addTags = [], removeTags = [] } = change;
    const bearsOnDecisions = (profile ?? pool ?? paused) !== null;
    const checked = JSON.stringify(rows.map(({ id, version }) => ({ id, version })));
    const [{ count }] = await tx.db.$queryRaw<[{ count: number }]>`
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
    if (bearsOnDecisions) await tx.schedules.requestDecision(...rows.map(({ id }) => id));
    return count;
  }
}

function checkTags(rows: Chosen[], { addTags = [], removeTags = [] }: BulkChange['change']): void {
  const full = rows.find(
    ({ tags }) => new Set([...tags, ...addTags].filter((tag) => !removeTags.includes(tag))).size > MAX_TAGS,
  );
  if (full)
    throw new UnprocessableEntityException(
      `${full.name} would have more than ${MAX_TAGS} tags. No table was changed.`,
    );
}
