import type { Release } from '@laketender/contracts/derived-work';
import type { RefreshState } from '@laketender/store/repositories/refresh-order-repository';
import { Store } from '@laketender/store/store';
import { inRounds, SHORT_LEASE_MS } from '@laketender/store/tasks/task';
import { presentOf } from '@laketender/table-format/time-travel/point';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Checker } from '../checks/checker.ts';
import { TableReader } from '../contents/table-reader.ts';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { StepGraph } from './graph.ts';

const PAUSE_MS = 400;
const GATE_SLOTS = 16;
/** A closed gate is tried again after this pause, or at the next commit of a source. */
const GATE_PAUSE_MS = 60_000;

/** Releases each refresh to the workers once the refreshes upstream of it are done and its gate is open. */
@Injectable()
export class RefreshScheduler implements OnModuleInit {
  constructor(
    private readonly store: Store,
    private readonly tasks: BackgroundTasks,
    private readonly checker: Checker,
    private readonly reader: TableReader,
  ) {}

  onModuleInit(): void {
    this.tasks.add(
      inRounds('refresh-order', PAUSE_MS, () => this.round()),
      {
        kind: 'gate',
        slots: GATE_SLOTS,
        leaseMs: SHORT_LEASE_MS,
        run: ({ subject }) => this.tryGate(subject),
      },
    );
  }

  private async round(): Promise<void> {
    const { refreshes, refreshOrder } = this.store;
    await refreshes.noticeChanges();
    if (!(await refreshOrder.hasUnreleased())) return;
    const states = await refreshOrder.states();
    const now = await this.store.now();
    const graph = new StepGraph(states);
    const isWaiting = ({ dueAt, paused, notBefore }: RefreshState): boolean =>
      dueAt !== null && !paused && (notBefore ?? now) <= now;
    for (const state of states.filter(
      (each) => isWaiting(each) && each.released === null && !each.isAtGate,
    )) {
      // An upstream refresh that fell due later does not block this one. Otherwise a busy source would starve
      // everything downstream.
      const isAhead = (other: RefreshState): boolean =>
        isWaiting(other) && other.failures === 0 && other.dueAt! <= state.dueAt!;
      if (graph.stepsInto(state.sources).some(isAhead)) continue;
      if (state.gated) await refreshOrder.sendToGate(state);
      else await refreshOrder.release(state, {});
    }
  }

  private async tryGate(id: string): Promise<void> {
    const state = await this.store.refreshOrder.stateOf(id);
    if (state?.gated && !state.paused) await this.gate(state);
    await this.store.refreshOrder.leaveGate(id);
  }

  /**
   * The checks and the refresh read each source at the same point, so no commit slips through between them.
   */
  private async gate(state: RefreshState): Promise<void> {
    const release: Release = {};
    const failures: string[] = [];
    for (const { tableId, name } of state.sources) {
      const checks = await this.checker.gating(tableId);
      if (checks.length === 0) continue;
      const point = await this.reader
        .withTable(tableId, ({ timeline }) => presentOf(timeline))
        .catch(() => undefined);
      if (point) release[tableId] = point;
      else failures.push(`${name} cannot be read.`);
      for (const check of point ? checks : []) {
        const { state: verdict, summary } = await this.checker.run(check, 'gate', point);
        if (verdict !== 'passed') failures.push(`The check ${check.name} of ${name}: ${summary}`);
      }
    }
    if (failures.length === 0 && Object.keys(release).length > 0)
      return this.store.refreshOrder.release(state, release);
    const reason = failures.join(' ') || 'None of its sources has a check that gates.';
    await this.store.refreshOrder.closeGate(state, reason, GATE_PAUSE_MS);
  }
}
