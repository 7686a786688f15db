import { RefusedError } from '@laketender/common/errors';
import type { Executor } from './executor.ts';
import type { Outcome, ServicePlan, ServiceReceipt } from './outcome.ts';
import type { SparkReceipt } from './spark-receipt.ts';

export type SparkPlan = ServicePlan & { engine: 'spark' };

/** The outcome of a service that either engine can run. `Plan` and `Receipt` are the native engine's. */
export type DrivenOutcome<Plan extends ServicePlan, Receipt extends ServiceReceipt> = Outcome<
  Plan | SparkPlan,
  Receipt | SparkReceipt
>;

/** Collects the receipts and notes of one run, and makes its outcome. */
export class RunRecord<Plan extends ServicePlan, Receipt extends ServiceReceipt & { engine: 'native' }> {
  readonly receipts: (Receipt | SparkReceipt)[] = [];
  /** Sentences that say why work was left undone, or why there was none. */
  readonly notes: string[] = [];

  /** `planOf` describes the plan that a native receipt has carried out. */
  constructor(
    private readonly executor: Executor,
    private readonly planOf: (receipt: Receipt) => Plan,
  ) {}

  /** Adds a receipt. Null stands for a plan that another process has completed or withdrawn. */
  add(receipt: Receipt | SparkReceipt | null): void {
    if (receipt) this.receipts.push(receipt);
  }

  /**
   * Runs `work`, and returns whether it got to its end. Once there is a receipt, a refusal of the given kind is
   * noted instead of thrown.
   */
  async unlessRefused(work: () => Promise<void>, kind = RefusedError): Promise<boolean> {
    try {
      await work();
      return true;
    } catch (error) {
      if (!(error instanceof kind) || this.receipts.length === 0) throw error;
      this.notes.push(error.message);
      return false;
    }
  }

  dryRun(plans: Plan[]): DrivenOutcome<Plan, Receipt> {
    const { engine } = this.executor;
    const shown = engine === 'native' ? plans : plans.map((plan) => ({ ...plan, engine }));
    return { ...this.outcome(), status: 'dry-run', plans: shown };
  }

  /** Returns the outcome, with `notes` after the notes so far. */
  outcome(...notes: string[]): DrivenOutcome<Plan, Receipt> {
    const { receipts } = this;
    const plans = receipts.map((receipt): Plan | SparkPlan =>
      receipt.engine === 'native'
        ? this.planOf(receipt)
        : { instant: receipt.instant, engine: receipt.engine, ...receipt.before },
    );
    const status = receipts.length > 0 ? 'done' : 'nothing-to-do';
    return { ...nothingToDo([...this.notes, ...notes]), status, plans, receipts };
  }
}

export function nothingToDo(notes: string[]): Outcome<never, never> {
  const reason = notes.length > 0 && { reason: [...new Set(notes)].join(' ') };
  return { status: 'nothing-to-do', plans: [], receipts: [], ...reason };
}
