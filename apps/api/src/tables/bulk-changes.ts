import { MAX_TAGS, type BulkChange, type BulkOutcome } from '@laketender/contracts/tables';
import type { Caller } from '@laketender/contracts/tokens';
import { toTablePolicy } from '@laketender/store/rows/conversions';
import type { TableRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import { Injectable, UnprocessableEntityException } from '@nestjs/common';
import { checkOwner } from '../auth/teams.ts';
import { TablePolicies } from '../profiles/table-policies.ts';

type MatchedTable = Pick<TableRow, 'id' | 'name' | 'version' | 'profile' | 'overrides' | 'switches' | 'tags'>;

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
      changed += await this.store.transaction((tx) =>
        tx.tableSettings.changeMany(batch, change, caller.name),
      );
    }
    if (change.pool !== undefined) await this.store.jobs.followTables(rows.map(({ id }) => id));
    return { matched: rows.length, changed };
  }

  private async checkProfile(rows: MatchedTable[], profile: string, caller: Caller): Promise<void> {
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
}

function checkTags(rows: MatchedTable[], { addTags = [], removeTags = [] }: BulkChange['change']): void {
  const full = rows.find(
    ({ tags }) => new Set([...tags, ...addTags].filter((tag) => !removeTags.includes(tag))).size > MAX_TAGS,
  );
  if (full)
    throw new UnprocessableEntityException(
      `${full.name} would have more than ${MAX_TAGS} tags. No table was changed.`,
    );
}
