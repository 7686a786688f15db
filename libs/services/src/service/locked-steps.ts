import { startMeter, type Cost } from '@laketender/engine/run/cost';
import {
  openMetadataTable,
  type MetadataTable,
} from '@laketender/table-format/metadata-table/metadata-table';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';
import { Timeline } from '@laketender/table-format/timeline/timeline';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import type { Execution } from './execution.ts';
import type { Outcome, ServicePlan, ServiceReceipt } from './outcome.ts';
import type { RunOptions } from './run-options.ts';

export interface View {
  table: HudiTable;
  metadata: MetadataTable | null;
}

/** One step's work, which is done in one hold of the lock. `work` is absent if there is nothing to do. */
export interface Staged<Plan, Receipt> {
  /** Why some or all of the work is left undone. */
  reason?: string | undefined;
  work?: {
    plan: Plan;
    /** The timelines as the work would leave them. A dry run stages its next step on these. */
    foreseen: View;
    run(hold: LockedTable): Promise<Uncosted<Receipt>>;
  };
}

type Uncosted<Receipt> = Receipt extends unknown ? Omit<Receipt, keyof Cost> : never;

/** Runs steps one after another, each in its own hold of the lock, and gathers their outcome. */
export class LockedSteps<Plan extends ServicePlan, Receipt extends ServiceReceipt> {
  readonly execution: Execution;
  readonly options: RunOptions;
  private readonly plans: Plan[] = [];
  private readonly receipts: Receipt[] = [];
  private readonly reasons = new Set<string>();
  private foreseen: View | undefined;

  constructor(execution: Execution, options: RunOptions) {
    this.execution = execution;
    this.options = options;
  }

  /** The current time on the writers' clock, as an instant time. */
  get now(): string {
    const now = Date.now();
    return instantTimeOf(now + this.execution.session.clock.offsetMs(now));
  }

  /**
   * Stages a step without the lock, which is all that a dry run does. Then stages it again under the lock,
   * and runs it. Returns whether there was work.
   */
  async take(what: string, stage: (view: View) => Promise<Staged<Plan, Receipt>>): Promise<boolean> {
    const { table, session, signal } = this.execution;
    signal?.throwIfAborted();
    const view = this.foreseen ?? (await viewOf(await reloadTable(table)));
    const first = await stage(view);
    if (this.options.dryRun) this.foreseen = first.work?.foreseen ?? view;
    if (this.options.dryRun || !first.work) return this.note(first);
    return session.exclusively(what, async (hold) => {
      const cost = startMeter();
      const staged = await stage({ table: hold.table, metadata: hold.indexes?.metadata ?? null });
      if (staged.work)
        this.receipts.push({ ...(await staged.work.run(hold)), ...cost() } as unknown as Receipt);
      return this.note(staged);
    });
  }

  explain(reason: string): void {
    this.reasons.add(reason);
  }

  get outcome(): Outcome<Plan, Receipt> {
    const { plans, receipts, reasons } = this;
    return {
      status: this.options.dryRun ? 'dry-run' : receipts.length > 0 ? 'done' : 'nothing-to-do',
      plans,
      receipts,
      ...(reasons.size > 0 && { reason: [...reasons].join(' ') }),
    };
  }

  private note({ reason, work }: Staged<Plan, Receipt>): boolean {
    if (reason !== undefined) this.explain(reason);
    if (work) this.plans.push(work.plan);
    return work !== undefined;
  }
}

export function withInstants<Table extends HudiTable>(table: Table, instants: Instant[]): Table {
  return { ...table, timeline: new Timeline(table.storage, table.timeline.layout, instants) };
}

async function viewOf(table: HudiTable): Promise<View> {
  return { table, metadata: await openMetadataTable(table) };
}
