import { MINUTE } from '@laketender/common/durations';
import { messageOf } from '@laketender/common/errors';
import { checkSettingsSchema, type CheckRule, type CheckRun } from '@laketender/contracts/checks';
import type { CheckResult } from '@laketender/store/repositories/check-repository';
import type { CheckRow, CheckRunRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import { inRounds } from '@laketender/store/tasks/task';
import { storable } from '@laketender/store/text/storable';
import type { Point } from '@laketender/table-format/time-travel/point';
import { ForbiddenException, Injectable, type OnModuleInit } from '@nestjs/common';
import { teamsIn } from '../auth/teams.ts';
import { Renames } from '../contents/renames.ts';
import { TableReader } from '../contents/table-reader.ts';
import { noSuchTable } from '../http/no-such-table.ts';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { Shutdown } from '../lifecycle/shutdown.ts';
import { QueryPool, resultOf } from '../queries/query-pool.ts';
import { lastWriteOf } from './last-write.ts';
import { CHECKED, columnsOfRule, MAX_WRONG_ROWS, sqlOfRule, verdictOn } from './rules.ts';

const PAUSE_MS = 2000;

/** Runs quality checks on the query workers, and stores each result. */
@Injectable()
export class Checker implements OnModuleInit {
  constructor(
    private readonly store: Store,
    private readonly pool: QueryPool,
    private readonly reader: TableReader,
    private readonly tasks: BackgroundTasks,
    private readonly shutdown: Shutdown,
    private readonly renames: Renames,
  ) {}

  onModuleInit(): void {
    this.tasks.add(inRounds('quality-checks', PAUSE_MS, (ended) => this.round(ended)));
  }

  async gating(tableId: string): Promise<CheckRow[]> {
    const checks = await this.store.checks.allOf(tableId);
    return checks.filter(({ settings }) => checkSettingsSchema.parse(settings).gates);
  }

  /** Runs a check and stores the result. Without `point`, it reads the table as it is when the query runs. */
  async run(check: CheckRow, trigger: CheckRun['trigger'], point?: Point): Promise<CheckRunRow> {
    const result = await this.evaluate(check, trigger, point).catch((error: unknown): CheckResult => {
      if (this.shutdown.signal.aborted) throw error;
      return {
        instant: null,
        state: 'error',
        value: null,
        summary: 'It could not run.',
        detail: storable(messageOf(error)),
      };
    });
    return this.store.transaction((tx) => tx.checks.saveRun(check, { ...result, trigger }));
  }

  /**
   * Returns a rule's SQL, and refuses a masked column unless `isUnmasked`. A verdict on masked values would
   * mean nothing: a redacted number is null, and so within any range.
   */
  async sqlOf(tableId: string, rule: CheckRule, isUnmasked: boolean): Promise<string | null> {
    const config = await this.reader.withTable(tableId, (table) => table.config);
    // An admin's check needs this too: whether others may read its rule depends on the column's name.
    await this.renames.recordIfMasked(tableId);
    const names = isUnmasked ? [] : await this.store.masks.maskedNamesOf(tableId);
    const masked = names.map((name) => name.toLowerCase());
    const hidden = columnsOfRule(rule, config).find((column) => masked.includes(column.toLowerCase()));
    if (hidden !== undefined)
      throw new ForbiddenException(`The column ${hidden} is masked, so only an admin's check can judge it.`);
    return sqlOfRule(rule, config);
  }

  /** Runs the checks that are due, one at a time, so that query slots stay free for users. */
  private async round(ended: AbortSignal): Promise<void> {
    for (const { id, lastWriteAt } of await this.store.checks.due()) {
      const check = await this.store.checks.find(id);
      if (!check || ended.aborted) continue;
      const { afterCommits, everyMinutes } = checkSettingsSchema.parse(check.settings);
      const isNew = afterCommits && check.seenWriteAt?.getTime() !== lastWriteAt.getTime();
      await this.run(check, isNew ? 'commit' : 'schedule');
      const nextRunAt = everyMinutes === null ? null : new Date(Date.now() + everyMinutes * MINUTE);
      await this.store.checks.reschedule(check, {
        seenWriteAt: afterCommits ? lastWriteAt : null,
        nextRunAt,
      });
    }
  }

  private async evaluate(
    { id, tableId, settings, isUnmasked, teams }: CheckRow,
    trigger: string,
    point?: Point,
  ): Promise<CheckResult> {
    const { rule } = checkSettingsSchema.parse(settings);
    const write = await this.reader.withTimeline(tableId, ({ instants }) => lastWriteOf(instants, point));
    const instant = write?.instant.time ?? null;
    const sql = await this.sqlOf(tableId, rule, isUnmasked);
    const principal = { role: isUnmasked ? 'admin' : 'viewer', token: null, teams: teamsIn(teams) } as const;
    const standIn = { name: CHECKED, tableId, pin: point && point.time !== '0' ? { point } : undefined };
    const owner = `checks of ${tableId} by ${trigger}`;
    const outcome =
      sql === null
        ? undefined
        : await this.pool.run({
            order: { kind: 'sql', sql, maxRows: MAX_WRONG_ROWS, principal, standIn },
            owner,
          });
    const answer = outcome ? resultOf(outcome, 'sql') : { rows: [], truncated: false };
    // The baseline must come from another write, or a second run at the same write would pass a check that
    // the first run failed.
    const baseline = await this.store.checks.baselineOf(id, instant);
    const minutesSinceWrite = write?.endedMs ? (Date.now() - write.endedMs) / MINUTE : null;
    const { passed, value, summary } = verdictOn(rule, answer, { minutesSinceWrite, baseline });
    const state = passed ? 'passed' : 'failed';
    const read = await this.store.catalog.tablesBehind(outcome?.read.map(({ name }) => name) ?? []);
    const checked = await this.store.tables.find({ id: tableId });
    if (!checked) throw noSuchTable(tableId);
    const team = checked.owner;
    // A count or an age can reveal a masked value, or what another team's table holds.
    const hidesSummary =
      (team !== null && read.some((table) => table.owner !== team)) ||
      (isUnmasked &&
        rule.kind !== 'rowCountDrift' &&
        (await this.store.masks.secrecyOf(read.map((table) => table.id))).size > 0);
    return {
      instant,
      state,
      value,
      ...(hidesSummary ? { summary: `It ${state}.`, detail: summary } : { summary }),
    };
  }
}
