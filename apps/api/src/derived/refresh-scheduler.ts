import type { Release } from '@laketender/contracts/derived-work';
import type { Prisma } from '@laketender/store/models';
import { storable } from '@laketender/store/storable';
import { Store } from '@laketender/store/store';
import { inRounds, SHORT_LEASE_MS } from '@laketender/store/tasks/task';
import { presentOf } from '@laketender/table-format/time-travel/point';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Checker } from '../checks/checker.ts';
import { TableViews } from '../contents/table-views.ts';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { StepGraph } from './graph.ts';

const PAUSE_MS = 400;
const GATE_SLOTS = 16;
/** A closed gate is tried again after this pause, or at the next commit of a source. */
const GATE_PAUSE_MS = 60_000;
const TURN = {
  id: true,
  tableId: true,
  asked: true,
  dueAt: true,
  released: true,
  notBefore: true,
  paused: true,
  gated: true,
  isAtGate: true,
  failures: true,
  sources: { select: { tableId: true, name: true } },
} as const;
type Turn = Prisma.DerivationGetPayload<{ select: typeof TURN }>;

/** Releases each refresh to the workers once the refreshes upstream of it are done and its gate is open. */
@Injectable()
export class RefreshScheduler implements OnModuleInit {
  constructor(
    private readonly store: Store,
    private readonly tasks: BackgroundTasks,
    private readonly checker: Checker,
    private readonly views: TableViews,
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
    const { db, derivations } = this.store;
    await derivations.noticeChanges();
    if ((await db.derivation.count({ where: { dueAt: { not: null }, released: null, paused: false } })) === 0)
      return;
    const [turns, now] = [await db.derivation.findMany({ select: TURN }), await this.store.now()];
    const graph = new StepGraph(turns);
    const isWaiting = ({ dueAt, paused, notBefore }: Turn): boolean =>
      dueAt !== null && !paused && (notBefore ?? now) <= now;
    for (const turn of turns.filter((each) => isWaiting(each) && each.released === null && !each.isAtGate)) {
      // An upstream refresh that fell due later does not block this one. Otherwise a busy source would starve
      // everything downstream.
      const isAhead = (other: Turn): boolean =>
        isWaiting(other) && other.failures === 0 && other.dueAt! <= turn.dueAt!;
      if (graph.stepsInto(turn.sources).some(isAhead)) continue;
      if (turn.gated) await this.sendToGate(turn);
      else await this.release(turn, {});
    }
  }

  private async sendToGate({ id, tableId }: Turn): Promise<void> {
    await this.store.db.derivation.updateMany({
      where: { id, gated: true, released: null },
      data: { isAtGate: true },
    });
    this.store.announce('gate', tableId);
  }

  private async tryGate(id: string): Promise<void> {
    const { derivation } = this.store.db;
    const turn = await derivation.findUnique({ where: { id }, select: TURN });
    if (turn?.gated && !turn.paused) await this.gate(turn);
    await derivation.updateMany({ where: { id }, data: { isAtGate: false } });
    this.store.announce('refresh-order');
  }

  /**
   * The checks and the refresh read each source at the same point, so no commit slips through between them.
   */
  private async gate(turn: Turn): Promise<void> {
    const [release, failures]: [Release, string[]] = [{}, []];
    for (const { tableId, name } of turn.sources) {
      const checks = await this.checker.gating(tableId);
      if (checks.length === 0) continue;
      const point = await this.views
        .withTable(tableId, ({ timeline }) => presentOf(timeline))
        .catch(() => undefined);
      if (point) release[tableId] = point;
      else failures.push(`${name} cannot be read.`);
      for (const check of point ? checks : []) {
        const { state, summary } = await this.checker.run(check, 'gate', point);
        if (state !== 'passed') failures.push(`The check ${check.name} of ${name}: ${summary}`);
      }
    }
    if (failures.length === 0 && Object.keys(release).length > 0) return this.release(turn, release);
    const gateFailure = storable(failures.join(' ') || 'None of its sources has a check that gates.');
    const { derivation } = this.store.db;
    const notBefore = new Date((await this.store.now()).getTime() + GATE_PAUSE_MS);
    await derivation.updateMany({ where: { id: turn.id, gated: true }, data: { gateFailure } });
    await derivation.updateMany({ where: { id: turn.id, asked: turn.asked }, data: { notBefore } });
  }

  private async release({ id, tableId, asked, gated, sources }: Turn, release: Release): Promise<void> {
    // An edit may have added a source to the derived table since it was read.
    const known = { every: { tableId: { in: sources.map((source) => source.tableId) } } };
    await this.store.db.derivation.updateMany({
      where: { id, gated, released: null, sources: known },
      data: { released: asked, release, gateFailure: null },
    });
    this.store.announce('refresh', tableId);
  }
}
