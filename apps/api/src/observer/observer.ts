import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '@laketender/common/errors';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { History } from '../history/history.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';
import { Leadership } from '../scheduler/leadership.ts';
import { freeSlotsBeside } from './concurrency.ts';
import { Observations, type Turn } from './observations.ts';
import { observeIfChanged, type ObservationResult } from './observe.ts';
import { QuickChecker } from './quick-checker.ts';
import { Watches } from './watches.ts';

const PAUSE_MS = 200;
/**
 * A lock can go stale while the timeline is unchanged, so a quiet table gets a quick check after this many
 * observation intervals.
 */
const INTERVALS_BETWEEN_QUICK_CHECKS = 60;
/**
 * The concurrency of routine quick checks, each of which costs as much as dozens of observations. When more
 * fall due together, the rest wait for a later observation.
 */
const ROUTINE_CHECK_CONCURRENCY = 4;

/** Observes each table when it is due. Only the leader does this, so that one cache serves each table. */
@Injectable()
export class Observer implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly underWay = new Map<string, { since: number; wasAsked: boolean; done: Promise<void> }>();
  private readonly unchanged: Turn[] = [];
  private routineExaminations = 0;
  private loopUse = performance.eventLoopUtilization();
  private isStopping = false;

  constructor(
    private readonly leadership: Leadership,
    private readonly observations: Observations,
    private readonly watches: Watches,
    private readonly quickChecker: QuickChecker,
    private readonly history: History,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  onApplicationBootstrap(): void {
    this.leadership.whileLeading('observe tables', PAUSE_MS, async () => {
      while ((await this.round()) && this.leadership.isLeader && !this.isStopping);
    });
  }

  async onModuleDestroy(): Promise<void> {
    this.isStopping = true;
    this.watches.stop();
    await Promise.all([...this.underWay.values()].map(({ done }) => done));
  }

  /**
   * Starts the observations that are due, and returns whether more tables may be due. Before returning true,
   * it waits for these observations to finish, or for `PAUSE_MS`.
   */
  private async round(): Promise<boolean> {
    if (this.unchanged.length > 0) await this.observations.keepUnchanged(this.unchanged.splice(0));
    const others = [...this.underWay.values()].map(({ since, wasAsked }) => ({
      ageMs: performance.now() - since,
      wasAsked,
    }));
    const { most, onlyAsked } = freeSlotsBeside(others, this.utilization());
    const turns = await this.observations.takeTurns(most, onlyAsked, [...this.underWay.keys()]);
    const running = (this.isStopping ? [] : turns).map((turn) => {
      const done = this.observe(turn)
        .catch((error: unknown) =>
          this.options.log(`Cannot save the observation of ${turn.path}: ${messageOf(error)}`),
        )
        .finally(() => this.underWay.delete(turn.id));
      this.underWay.set(turn.id, { since: performance.now(), wasAsked: turn.timelineMark === null, done });
      return done;
    });
    if (onlyAsked || turns.length < most) return false;
    await Promise.race([Promise.all(running), sleep(PAUSE_MS)]);
    return true;
  }

  /** Returns the event loop's utilization since the previous round. */
  private utilization(): number {
    const before = this.loopUse;
    this.loopUse = performance.eventLoopUtilization();
    return performance.eventLoopUtilization(this.loopUse, before).utilization;
  }

  private async observe(turn: Turn): Promise<void> {
    const since = performance.now();
    let result: ObservationResult;
    try {
      result = await this.watches.withWatch(turn, (from) =>
        observeIfChanged(from, turn.timelineMark, turn.pending ?? []),
      );
    } catch (error) {
      if (this.isStopping) return;
      await this.observations.keepFailure(turn, messageOf(error), performance.now() - since);
      return this.quickChecker.examine(turn, true);
    }
    // The findings are stored first, so that no decision uses the new facts without them.
    const examinedAt = turn.examinedAt?.getTime() ?? 0;
    const isInDoubt = turn.hasFindings === true || examinedAt === 0;
    const isLongAgo =
      turn.startedAt.getTime() - examinedAt > INTERVALS_BETWEEN_QUICK_CHECKS * this.options.observeEveryMs;
    if (result.found !== 'no-change' || isInDoubt)
      await this.quickChecker.examine(turn, false, result.found === 'all' ? result.reading : undefined);
    else if (isLongAgo && this.routineExaminations < ROUTINE_CHECK_CONCURRENCY) {
      this.routineExaminations += 1;
      await this.quickChecker.examine(turn, false).finally(() => (this.routineExaminations -= 1));
    }
    if (result.found === 'no-change') this.unchanged.push(turn);
    else if (result.found === 'signs-of-life') await this.observations.keepSignsOfLife(turn, result.pending);
    else if (await this.observations.saveState(turn, result)) {
      await this.history.recordTable(turn.id, turn.startedAt, result.observation);
    }
  }
}
