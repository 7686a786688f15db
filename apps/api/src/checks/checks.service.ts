import { isDeepStrictEqual } from 'node:util';
import {
  checkRunSchema,
  checkSettingsSchema,
  type Check,
  type CheckRule,
  type CheckRun,
  type CheckSettings,
  type Gate,
} from '@laketender/contracts/checks';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import { slugSchema } from '@laketender/contracts/text';
import type { Caller } from '@laketender/contracts/tokens';
import type { CheckWithLastRun } from '@laketender/store/repositories/check-repository';
import type { CheckRow, CheckRunRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import {
  ConflictException,
  Injectable,
  NotFoundException,
  UnprocessableEntityException,
} from '@nestjs/common';
import { z } from 'zod';
import type { RequestContext } from '../auth/request-context.ts';
import { mayHave, teamsIn } from '../auth/teams.ts';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { QueriesService } from '../queries/queries.service.ts';
import { TablesService } from '../tables/tables.service.ts';
import { Checker } from './checker.ts';
import { CHECKED } from './rules.ts';

const WITHHELD = '…';

@Injectable()
export class ChecksService {
  constructor(
    private readonly store: Store,
    private readonly tables: TablesService,
    private readonly queries: QueriesService,
    private readonly checker: Checker,
  ) {}

  /** Saves a check, which runs with its author's access. Changing the rule discards the check's past runs. */
  async save(
    tableId: string,
    name: string,
    settings: CheckSettings,
    context: RequestContext,
  ): Promise<Check> {
    await this.tables.get(tableId);
    const isUnmasked = context.identity.role === 'admin';
    const sql = await this.checker.sqlOf(tableId, settings.rule, isUnmasked);
    if (sql !== null) {
      const trial = `DESCRIBE ${sql.replace(/[\s;]+$/, '')}`;
      await this.queries.run(
        { sql: trial, maxRows: 1, standIn: { name: CHECKED, tableId }, readsNoRows: true },
        context,
      );
    }
    const old = await this.store.checks.findByName(tableId, name);
    if (old && !isDeepStrictEqual(checkSettingsSchema.parse(old.settings).rule, settings.rule))
      await this.remove(tableId, name);
    const row = await this.store.checks.save(tableId, name, settings, {
      isUnmasked,
      teams: context.identity.teams,
    });
    return this.toCheck(row, context.identity);
  }

  async list(tableId: string, { cursor, limit }: PageQuery, caller: Caller): Promise<Page<Check>> {
    await this.tables.get(tableId);
    const rows = await this.store.checks.list(tableId, pageRangeOf({ cursor, limit }, slugSchema));
    const checks: Check[] = [];
    for (const row of rows) checks.push(await this.toCheck(row, caller));
    return toPage(checks, limit, ({ name }) => name);
  }

  async remove(tableId: string, name: string): Promise<void> {
    await this.store.checks.delete(await this.rowOf(tableId, name));
  }

  async history(
    tableId: string,
    name: string,
    { cursor, limit }: PageQuery,
    caller: Caller,
  ): Promise<Page<CheckRun>> {
    const check = await this.rowOf(tableId, name);
    const rows = await this.store.checks.runsOf(check.id, pageRangeOf({ cursor, limit }, z.uuid()));
    return toPage(
      rows.map((row) => toRun(row, check, caller)),
      limit,
      ({ id }) => id,
    );
  }

  async run(tableId: string, name: string, caller: Caller): Promise<CheckRun> {
    const check = await this.rowOf(tableId, name);
    return toRun(await this.checker.run(check, 'request'), check, caller);
  }

  /** Runs all of the table's gating checks. A check that cannot run also closes the gate. */
  async gate(tableId: string, caller: Caller): Promise<Gate> {
    const { name } = await this.tables.get(tableId);
    const runs: CheckRun[] = [];
    for (const check of await this.checker.gating(tableId))
      runs.push(toRun(await this.checker.run(check, 'gate'), check, caller));
    if (runs.length === 0)
      throw new UnprocessableEntityException(
        `The table "${name}" has no check that gates, so nothing was checked.`,
      );
    const failures = runs
      .filter(({ state }) => state !== 'passed')
      .map((run) => `${run.check}: ${run.summary} ${run.detail ?? ''}`.trim());
    if (failures.length > 0)
      throw new ConflictException(`The gate of "${name}" is closed. ${failures.join(' ')}`);
    return { passed: true, runs };
  }

  private async rowOf(tableId: string, name: string): Promise<CheckRow> {
    const row = await this.store.checks.findByName(tableId, name);
    if (!row) throw new NotFoundException(`The table ${tableId} has no check "${name}".`);
    return row;
  }

  private async toCheck(row: CheckWithLastRun, caller: Caller): Promise<Check> {
    const lastRun = row.runs[0] ? toRun(row.runs[0], row, caller) : null;
    const settings = checkSettingsSchema.parse(row.settings);
    const isWithheld =
      readsOtherTeams(row, caller) ||
      (seesMore(row, caller) && (await this.canQuoteMasked(row.tableId, settings.rule)));
    const rule = isWithheld ? withoutValues(settings.rule) : settings.rule;
    return { name: row.name, ...settings, rule, seesMaskedValues: row.isUnmasked, lastRun };
  }

  /** Whether the rule's text can quote a masked value. A SQL rule can read any table, so any mask counts. */
  private async canQuoteMasked(tableId: string, rule: CheckRule): Promise<boolean> {
    if (rule.kind === 'sql') return this.store.masks.anyExist();
    return (
      (rule.kind === 'range' || rule.kind === 'acceptedValues') &&
      this.store.masks.hides(tableId, rule.column)
    );
  }
}

function toRun(run: CheckRunRow, check: CheckRow, caller: Caller): CheckRun {
  const isWithheld = run.detail !== null && (seesMore(check, caller) || readsOtherTeams(check, caller));
  const withheld = isWithheld ? { detail: null, value: null } : {};
  return checkRunSchema.parse({ ...run, ...withheld, check: check.name, at: run.at.toISOString() });
}

function seesMore({ isUnmasked }: CheckRow, { role }: Caller): boolean {
  return isUnmasked && role !== 'admin';
}

/** Whether the check's SQL can name a table outside the caller's teams. */
function readsOtherTeams({ settings, teams }: CheckRow, caller: Caller): boolean {
  if (!caller.teams || checkSettingsSchema.parse(settings).rule.kind !== 'sql') return false;
  return !teamsIn(teams)?.every((team) => mayHave(caller, team));
}

function withoutValues(rule: CheckRule): CheckRule {
  if (rule.kind === 'sql') return { ...rule, sql: WITHHELD };
  if (rule.kind === 'acceptedValues') return { ...rule, values: [WITHHELD] };
  if (rule.kind !== 'range') return rule;
  const [min, max] = [rule.min, rule.max].map((limit) => (limit === undefined ? undefined : WITHHELD));
  return { ...rule, min, max };
}
