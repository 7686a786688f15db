import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '@laketender/common/errors';
import type { Logger } from '@laketender/common/log';
import { OBSERVE } from '@laketender/contracts/profiles';
import type { TableRoots } from '@laketender/security/table-roots';
import type { ClaimedObservation } from '@laketender/store/repositories/observation-repository';
import type { Store } from '@laketender/store/store';
import { endOf, SHORT_LEASE_MS, type Task, type TaskHandler } from '@laketender/store/tasks/task';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { readRenames } from '@laketender/table-format/table/schema-history';
import { freeSlotsBeside } from './concurrency.ts';
import { observeIfChanged, type ObservationResult } from './observe.ts';
import { nextAfterIdle } from './pauses.ts';
import { QuickChecker } from './quick-checker.ts';
import type { Watches } from './watches.ts';

const PAUSE_MS = 200;
/**
 * A lock can go stale while the timeline is unchanged, so a quiet table gets a quick check after this many
 * observation intervals.
 */
const INTERVALS_BETWEEN_QUICK_CHECKS = 60;
/**
 * The concurrency of routine quick checks, each of which costs as much as dozens of observations. When more fall due
 * together, the rest wait for a later observation.
 */
const ROUTINE_CHECK_CONCURRENCY = 4;

export interface ObserverOptions {
  store: Store;
  roots: TableRoots;
  watches: Watches;
  /** The interval between observations of a table, when no job or change triggers one. */
  observeEveryMs: number;
  log: Logger;
}

/** Observes a share of the tables, each when it is due. */
export class Observer {
  readonly handler: TaskHandler;
  private readonly running = new Map<string, { since: number; wasRequested: boolean; done: Promise<void> }>();
  private readonly unchanged: ClaimedObservation[] = [];
  private readonly quickChecker: QuickChecker;
  private routineChecks = 0;
  private loopUse = performance.eventLoopUtilization();

  /** Without a worker's id, its share is the tables of the pools that have no worker. */
  constructor(
    private readonly options: ObserverOptions,
    private readonly workerId = '',
  ) {
    this.quickChecker = new QuickChecker(options.store, options.roots, options.watches);
    this.handler = {
      kind: workerId ? 'observation' : 'unserved-observation',
      target: workerId,
      slots: 1,
      leaseMs: SHORT_LEASE_MS,
      stopsOnDrain: true,
      run: (task) => this.run(task),
    };
  }

  /** Goes on for as long as any table is due or being observed, so that a slow table holds up no other. */
  private async run(task: Task): Promise<void> {
    const failed = new AbortController();
    const ended = AbortSignal.any([endOf(task), failed.signal]);
    setMaxListeners(0, ended);
    try {
      do {
        if (!(await this.startDue(ended))) await sleep(PAUSE_MS);
        await this.saveUnchanged();
      } while (!ended.aborted && (this.running.size + this.unchanged.length > 0 || (await task.hasWork())));
    } finally {
      failed.abort();
      await Promise.all([...this.running.values()].map(({ done }) => done));
    }
  }

  /**
   * Starts the observations that are due, and returns whether more tables may be due. Before returning true, it waits
   * for these observations to finish, or for `PAUSE_MS`.
   */
  private async startDue(ended: AbortSignal): Promise<boolean> {
    const { store, observeEveryMs, log } = this.options;
    const others = [...this.running.values()].map(({ since, wasRequested }) => ({
      ageMs: performance.now() - since,
      wasRequested,
    }));
    const { limit, onlyRequested } = freeSlotsBeside(others, this.utilization());
    const claimed = await store.observations.claim({
      observer: this.workerId,
      limit,
      onlyRequested,
      except: [...this.running.keys()],
      everyMs: observeEveryMs,
      passiveProfile: OBSERVE,
    });
    const started = claimed.map((table) => {
      const done = this.observe(table, ended)
        .catch((error: unknown) =>
          log.warn(`Cannot save the observation of ${table.path}: ${messageOf(error)}`),
        )
        .finally(() => this.running.delete(table.id));
      this.running.set(table.id, {
        since: performance.now(),
        wasRequested: table.timelineMark === null,
        done,
      });
      return done;
    });
    if (onlyRequested || claimed.length < limit) return false;
    await Promise.race([Promise.all(started), sleep(PAUSE_MS)]);
    return true;
  }

  private async saveUnchanged(): Promise<void> {
    const { store, observeEveryMs } = this.options;
    const tables = this.unchanged
      .splice(0)
      .map((table) => ({ ...table, nextAt: nextAfterIdle(table, observeEveryMs) }));
    if (tables.length > 0) await store.observations.saveUnchanged(tables);
  }

  /** Returns the event loop's utilization since the previous call. */
  private utilization(): number {
    const before = this.loopUse;
    this.loopUse = performance.eventLoopUtilization();
    return performance.eventLoopUtilization(this.loopUse, before).utilization;
  }

  private async observe(table: ClaimedObservation, ended: AbortSignal): Promise<void> {
    const { store, watches, observeEveryMs } = this.options;
    const since = performance.now();
    let result: ObservationResult;
    try {
      result = await watches.withWatch(
        table,
        async (from) => {
          const found = await observeIfChanged(from, table.timelineMark, table.pending ?? []);
          if (found.found === 'all') await this.recordRenames(table.id, found.reading.table);
          return found;
        },
        ended,
      );
    } catch (error) {
      // Another observer takes the table over, and must not wait for its next regular turn.
      if (ended.aborted) return void (await store.schedules.requestObservation(table.id));
      const nextMs =
        nextAfterIdle({ ...table, maxPauseMs: null }, observeEveryMs).getTime() + performance.now() - since;
      await store.observations.saveFailure(table, messageOf(error), new Date(nextMs));
      return this.quickChecker.check(table, { hasObservationFailed: true }, ended);
    }
    // The findings are stored first, so that no decision uses the new facts without them.
    await this.checkIfNeeded(table, result, ended);
    if (result.found === 'no-change') this.unchanged.push(table);
    else if (result.found === 'liveness') await store.observations.saveLiveness(table, result.pending);
    else if (await store.observations.saveState(table, result)) {
      await store.catalogSyncs.noteChange(table.id);
      await store.samples.recordTable(table.id, table.startedAt, result.observation);
    }
  }

  /** A rename can make a masked column a key or partition field, whose values findings and decisions quote. */
  private async recordRenames(tableId: string, table: HudiTable): Promise<void> {
    const { masks } = this.options.store;
    if (Object.keys(await masks.masksOf(tableId)).length > 0)
      await masks.recordRenames(tableId, await readRenames(table));
  }

  private async checkIfNeeded(
    table: ClaimedObservation,
    result: ObservationResult,
    ended: AbortSignal,
  ): Promise<void> {
    const { quickCheckAt, hasFindings, isRereadRequested, startedAt } = table;
    if (result.found !== 'no-change' || hasFindings || isRereadRequested || quickCheckAt === null)
      return this.quickChecker.check(
        table,
        { reading: result.found === 'all' ? result.reading : undefined },
        ended,
      );
    const ageMs = startedAt.getTime() - quickCheckAt.getTime();
    if (ageMs <= INTERVALS_BETWEEN_QUICK_CHECKS * this.options.observeEveryMs) return;
    if (this.routineChecks === ROUTINE_CHECK_CONCURRENCY) return;
    this.routineChecks += 1;
    await this.quickChecker.check(table, {}, ended).finally(() => (this.routineChecks -= 1));
  }
}
