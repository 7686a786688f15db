import type { CheckSettings } from '@laketender/contracts/checks';
import type { CheckRow, CheckRunRow } from '../rows/models.ts';
import { NOW, nullableJson } from '../sql/statements.ts';
import type { TeamScope } from '../sql/visibility.ts';
import { Repository, type PageRange } from './repository.ts';
import { ScheduleRepository } from './schedule-repository.ts';

const WITH_LAST_RUN = { include: { runs: { orderBy: { id: 'desc' }, take: 1 } } } as const;

export type CheckWithLastRun = CheckRow & { runs: CheckRunRow[] };

export type CheckResult = Pick<CheckRunRow, 'instant' | 'state' | 'value' | 'summary'> & { detail?: string };

/** Quality checks, and their runs. */
export class CheckRepository extends Repository {
  private readonly schedules = new ScheduleRepository(this.db, this.announce);

  /** Creates or replaces a check. If commits or a schedule start it, it is due at once. */
  async save(
    tableId: string,
    name: string,
    settings: CheckSettings,
    author: { isUnmasked: boolean; teams: TeamScope },
  ): Promise<CheckWithLastRun> {
    const data = {
      settings,
      isUnmasked: author.isUnmasked,
      teams: nullableJson(author.teams ?? null),
      awaitsFirstRun: settings.afterCommits,
      seenWriteAt: null,
      nextRunAt: settings.everyMinutes === null ? null : new Date(),
    };
    const row = await this.db.check.upsert({
      where: { tableId_name: { tableId, name } },
      create: { tableId, name, ...data },
      update: data,
      ...WITH_LAST_RUN,
    });
    this.announce('quality-checks');
    return row;
  }

  find(id: string): Promise<CheckRow | null> {
    return this.db.check.findUnique({ where: { id } });
  }

  findByName(tableId: string, name: string): Promise<CheckRow | null> {
    return this.db.check.findUnique({ where: { tableId_name: { tableId, name } } });
  }

  allOf(tableId: string): Promise<CheckRow[]> {
    return this.db.check.findMany({ where: { tableId }, orderBy: { name: 'asc' } });
  }

  list(tableId: string, { after, take }: PageRange): Promise<CheckWithLastRun[]> {
    return this.db.check.findMany({
      where: { tableId, name: { gt: after } },
      orderBy: { name: 'asc' },
      take,
      ...WITH_LAST_RUN,
    });
  }

  async delete({ id, tableId }: CheckRow): Promise<void> {
    await this.db.check.deleteMany({ where: { id } });
    await this.schedules.requestEvent(tableId);
  }

  /** The checks that are due, each with the time of its table's last write. */
  due(): Promise<{ id: string; lastWriteAt: Date }[]> {
    return this.db.$queryRaw`
      SELECT id, "lastWriteAt" FROM checks JOIN table_observations USING ("tableId")
      WHERE "awaitsFirstRun" OR "lastWriteAt" <> "seenWriteAt" OR "nextRunAt" <= ${NOW}`;
  }

  /** Sets when a check that has run is due again, unless its settings have changed since it was read. */
  async reschedule(
    { id, settings }: CheckRow,
    next: Pick<CheckRow, 'seenWriteAt' | 'nextRunAt'>,
  ): Promise<void> {
    await this.db.check.updateMany({
      where: { id, settings: { equals: settings ?? undefined } },
      data: { awaitsFirstRun: false, ...next },
    });
  }

  /** Stores a run and the check's new state. Call it in a transaction. */
  async saveRun(check: CheckRow, run: CheckResult & Pick<CheckRunRow, 'trigger'>): Promise<CheckRunRow> {
    const { id, tableId } = check;
    const failure = run.state === 'passed' ? null : run.summary;
    if ((failure === null) !== (check.failure === null)) await this.schedules.requestEvent(tableId);
    const { count } = await this.db.check.updateMany({ where: { id }, data: { failure } });
    // The check may have been deleted while it ran.
    return count > 0
      ? this.db.checkRun.create({ data: { ...run, checkId: id } })
      : { detail: null, ...run, id, checkId: id, at: new Date() };
  }

  /** Lists a check's runs, newest first. */
  runsOf(checkId: string, { after, take }: PageRange): Promise<CheckRunRow[]> {
    return this.db.checkRun.findMany({
      where: { checkId, id: { lt: after } },
      orderBy: { id: 'desc' },
      take,
    });
  }

  /** The last value that the check measured at a write other than `instant`. */
  async baselineOf(checkId: string, instant: string | null): Promise<number | null> {
    const run = await this.db.checkRun.findFirst({
      where: { checkId, value: { not: null }, instant: { not: instant } },
      orderBy: { id: 'desc' },
    });
    return run?.value ?? null;
  }
}
