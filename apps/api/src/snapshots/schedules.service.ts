import { mapConcurrent } from '@laketender/common/concurrency';
import { HOUR, MINUTE } from '@laketender/common/durations';
import { messageOf } from '@laketender/common/errors';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import {
  scheduleNameSchema,
  scheduleSettingsSchema,
  type ScheduleSettings,
  type SnapshotSchedule,
} from '@laketender/contracts/snapshots';
import type { Caller } from '@laketender/contracts/tokens';
import { whyNoJobs } from '@laketender/policy/holds';
import type { DetailedSnapshotSchedule } from '@laketender/store/repositories/snapshot-schedule-repository';
import { toTableSettings } from '@laketender/store/rows/conversions';
import { Store } from '@laketender/store/store';
import { inRounds } from '@laketender/store/tasks/task';
import { storable } from '@laketender/store/text/storable';
import {
  ConflictException,
  ForbiddenException,
  Inject,
  Injectable,
  NotFoundException,
  UnprocessableEntityException,
  type OnModuleInit,
} from '@nestjs/common';
import { Audit } from '../audit/audit.ts';
import { mayHave, type Teams } from '../auth/teams.ts';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { Shutdown } from '../lifecycle/shutdown.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';
import { tableNamed } from '../tables/names.ts';
import { boundaryAfter, spellBoundary } from './boundaries.ts';
import { Pins } from './pins.ts';
import { SnapshotsService } from './snapshots.service.ts';

const PAUSE_MS = 2000;
const CONCURRENCY = 4;
const RETRY_MS = 5 * MINUTE;
const HIDDEN_CAUSE =
  'The table has masks, and the cause can quote a value. An admin who takes it by hand is told.';

/** Takes snapshots on their schedules, and deletes expired ones. */
@Injectable()
export class SchedulesService implements OnModuleInit {
  constructor(
    private readonly store: Store,
    private readonly snapshots: SnapshotsService,
    private readonly pins: Pins,
    private readonly audit: Audit,
    private readonly tasks: BackgroundTasks,
    private readonly shutdown: Shutdown,
    @Inject(OPTIONS) private readonly options: Pick<ApiOptions, 'log'>,
  ) {}

  onModuleInit(): void {
    this.tasks.add(
      inRounds('snapshot-schedules', PAUSE_MS, () => this.takeDue()),
      inRounds('snapshot-expiry', PAUSE_MS, () => this.expire()),
    );
  }

  private async takeDue(): Promise<void> {
    const due = await this.store.snapshotSchedules.due(100);
    await mapConcurrent(CONCURRENCY, due, (row) => this.serve(row));
  }

  private async expire(): Promise<void> {
    for (const target of await this.store.snapshots.deleteExpired())
      await this.audit.recordSystemChange({ by: 'snapshots', action: 'expire a snapshot', target });
    await this.pins.release((error) =>
      this.options.log.warn(`Cannot release a savepoint: ${messageOf(error)}`),
    );
  }

  /**
   * Saves a schedule. Its first snapshot is of the first boundary whose allowance for lateness has not yet
   * passed.
   */
  async save(name: string, settings: ScheduleSettings, caller: Caller): Promise<SnapshotSchedule> {
    checkRetention(settings);
    const table = await tableNamed(this.store, settings.table, caller);
    await this.snapshots.checkMayCutBy(table.id, settings.eventTime, caller);
    const earlier = await this.store.snapshotSchedules.find(name);
    if (earlier && !mayHave(caller, earlier.table.owner))
      throw new ConflictException(`A schedule is already named "${name}".`);
    const obstacle = whyNoJobs(toTableSettings(table), 'savepoint');
    if (obstacle !== undefined)
      throw new ConflictException(`A snapshot is pinned with savepoints. ${obstacle}`);
    const next = timesAfter(Date.now() - settings.latenessMinutes * MINUTE, settings);
    // Planning a snapshot for a far-future boundary validates the event-time column, without going back
    // through the table's history.
    const eventTime = { ...settings.eventTime, before: '2200-01-01T00:00:00Z' };
    await this.snapshots.plan(table.id, eventTime, `snapshots of ${caller.name}`, caller);
    const isUnmasked = caller.role === 'admin';
    const row = await this.store.snapshotSchedules.save({
      name,
      tableId: table.id,
      settings,
      isUnmasked,
      ...next,
    });
    // The table that the schedule has left may have an alert for it.
    if (earlier && earlier.tableId !== table.id) await this.store.schedules.requestEvent(earlier.tableId);
    return toSchedule(row);
  }

  async list({ cursor, limit }: PageQuery, caller: Teams): Promise<Page<SnapshotSchedule>> {
    const rows = await this.store.snapshotSchedules.list(
      caller.teams,
      pageRangeOf({ cursor, limit }, scheduleNameSchema),
    );
    return toPage(rows.map(toSchedule), limit, ({ name }) => name);
  }

  /** Deletes a schedule. Its snapshots stay until they expire. */
  async remove(name: string): Promise<void> {
    const row = await this.store.snapshotSchedules.find(name);
    if (!row) throw new NotFoundException(`No schedule is named "${name}".`);
    await this.store.snapshotSchedules.delete(row);
  }

  /**
   * Takes a schedule's due snapshot. A failed snapshot is retried until the next is due. Each is tried at
   * least once, unless it has expired.
   */
  private async serve(row: DetailedSnapshotSchedule): Promise<void> {
    const { tableId, nextBoundary } = row;
    const settings = scheduleSettingsSchema.parse(row.settings);
    const boundary = nextBoundary.getTime();
    const next = timesAfter(boundary, settings);
    const lastError = await this.take(row, settings, boundary).then(
      () => null,
      async (error: unknown) => {
        const canQuote =
          !(error instanceof ForbiddenException) && (await this.store.masks.hasSecrets(tableId));
        const cause = canQuote ? HIDDEN_CAUSE : messageOf(error);
        return storable(`The snapshot of ${nextBoundary.toISOString()} failed: ${cause}`);
      },
    );
    if (lastError !== null && this.shutdown.signal.aborted) return;
    const again = new Date(Date.now() + RETRY_MS);
    const times = lastError !== null && again < next.nextAt ? { nextAt: again } : next;
    await this.store.snapshotSchedules.recordAttempt(row, times, lastError);
  }

  private async take(
    { name: schedule, table, isUnmasked }: DetailedSnapshotSchedule,
    settings: ScheduleSettings,
    boundary: number,
  ): Promise<void> {
    checkRetention(settings);
    const { before, suffix } = spellBoundary(boundary, settings);
    const name = `${schedule}_${suffix}`;
    const expiresAt = new Date(boundary + settings.keepHours * HOUR);
    const isTaken = (await this.store.snapshots.findPinned(name))?.schedule === schedule;
    if (isTaken || expiresAt < new Date()) return;
    const eventTime = { ...settings.eventTime, before };
    await this.snapshots.take(
      { name, table: table.name, eventTime, schedule, createdBy: 'snapshots', expiresAt },
      { role: isUnmasked ? 'admin' : 'operator' },
    );
    await this.audit.recordSystemChange({ by: 'snapshots', action: 'take a snapshot', target: name });
  }
}

function checkRetention({ keepHours, latenessMinutes }: ScheduleSettings): void {
  if (keepHours * HOUR < (latenessMinutes + 1) * MINUTE)
    throw new UnprocessableEntityException(
      `Each snapshot would expire as it is taken, or before: it is kept for ${keepHours} hours from its boundary, ` +
        `and taken ${latenessMinutes} minutes after it. Raise keepHours, or lower latenessMinutes.`,
    );
}

function timesAfter(ms: number, settings: ScheduleSettings): { nextBoundary: Date; nextAt: Date } {
  const boundary = boundaryAfter(ms, settings);
  return { nextBoundary: new Date(boundary), nextAt: new Date(boundary + settings.latenessMinutes * MINUTE) };
}

function toSchedule({
  name,
  settings,
  table,
  nextBoundary,
  nextAt,
  lastError,
}: DetailedSnapshotSchedule): SnapshotSchedule {
  const times = { nextBoundary: nextBoundary.toISOString(), nextAt: nextAt.toISOString() };
  return { name, ...scheduleSettingsSchema.parse(settings), table: table.name, ...times, lastError };
}
