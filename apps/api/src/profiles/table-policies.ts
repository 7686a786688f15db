import type { Page, PageQuery } from '@laketender/contracts/paging';
import { tablePolicySchema, type Revision, type TablePolicy } from '@laketender/contracts/profiles';
import type { Caller } from '@laketender/contracts/tokens';
import { expiresMore } from '@laketender/policy/profiles/expiry-rights';
import { contradictionIn, profilesOf } from '@laketender/policy/profiles/resolve';
import type { Repositories } from '@laketender/store/repositories';
import { toTablePolicy } from '@laketender/store/rows/conversions';
import { Store } from '@laketender/store/store';
import {
  ConflictException,
  Injectable,
  NotFoundException,
  UnprocessableEntityException,
} from '@nestjs/common';
import { noSuchTable } from '../http/no-such-table.ts';
import { expiryRefusal } from './expiry-refusal.ts';
import { ProfilesService } from './profiles.service.ts';
import { pageOfRevisions } from './revisions.ts';

type Save = (tx: Repositories) => Promise<void>;

/** Manages a table's profile, overrides and switches, and their revisions. */
@Injectable()
export class TablePolicies {
  constructor(
    private readonly store: Store,
    private readonly profiles: ProfilesService,
  ) {}

  async check(policy: TablePolicy): Promise<void> {
    const { settingsOf, changedAt: known } = await this.profiles.current();
    for (const name of profilesOf(policy)) {
      if (!known.has(name)) {
        throw new UnprocessableEntityException(
          `No profile is named "${name}". There are ${[...known.keys()].sort().slice(0, 20).join(', ')}.`,
        );
      }
      const contradiction = contradictionIn(settingsOf(name), policy.overrides);
      if (contradiction)
        throw new UnprocessableEntityException(`Under the profile ${name}, ${contradiction}.`);
    }
  }

  /**
   * Runs `check`, and also refuses a change that needs a higher role than the caller's. `before` is undefined
   * for a new table.
   */
  async checkChange(before: TablePolicy | undefined, after: TablePolicy, caller: Caller): Promise<void> {
    await this.check(after);
    if (caller.role !== 'admin' && expiresMore(before, after, (await this.profiles.current()).settingsOf))
      throw expiryRefusal(caller);
  }

  /**
   * Checks a change of a table's policy, and returns the step that saves it, to be run in a transaction. Each
   * given part (profile, overrides or switches) replaces the old one entirely.
   */
  async prepareChange(id: string, change: Partial<TablePolicy>, caller: Caller): Promise<Save> {
    const row = await this.store.tables.find({ id });
    if (!row) throw noSuchTable(id);
    const before = toTablePolicy(row);
    const value = withChange(before, change);
    if (JSON.stringify(value) === JSON.stringify(before)) return () => Promise.resolve();
    await this.checkChange(before, value, caller);
    return async (tx) => {
      if (!(await tx.tableSettings.savePolicy(row, value, caller.name)))
        throw new ConflictException(`Someone else has just changed ${row.name}. Try again.`);
    };
  }

  async revisions(tableId: string, query: PageQuery): Promise<Page<Revision<TablePolicy>>> {
    if (!(await this.store.tables.exists({ id: tableId }))) throw noSuchTable(tableId);
    return pageOfRevisions(query, tablePolicySchema, (range) =>
      this.store.tableSettings.revisionsOf(tableId, range),
    );
  }

  async revert(tableId: string, version: number, caller: Caller): Promise<TablePolicy> {
    const row = await this.store.tableSettings.findRevision(tableId, version);
    if (!row) throw new NotFoundException(`The table ${tableId} has no version ${version}.`);
    const value = tablePolicySchema.parse(row.value);
    await this.store.transaction(await this.prepareChange(tableId, value, caller));
    return value;
  }
}

export function withChange(policy: TablePolicy, change: Partial<TablePolicy>): TablePolicy {
  const { profile = policy.profile, overrides = policy.overrides, switches = policy.switches } = change;
  return { profile, overrides, switches };
}
