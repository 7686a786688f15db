import { RefusedError } from '@laketender/common/errors';
import type { Outcome, ServicePlan } from '../service/outcome.ts';
import type { SparkReceipt } from './receipt.ts';

export type SparkOutcome = Outcome<ServicePlan, SparkReceipt>;

export function dryRunOf(plans: ServicePlan[], notes: string[]): SparkOutcome {
  const shown = plans.map((plan) => ({ ...plan, engine: 'spark' as const }));
  return { ...outcomeOf([], notes), status: 'dry-run', plans: shown };
}

export function outcomeOf(receipts: SparkReceipt[], notes: string[]): SparkOutcome {
  return {
    status: receipts.length > 0 ? 'done' : 'nothing-to-do',
    plans: receipts.map(({ instant, before }) => ({ instant, engine: 'spark', ...before })),
    receipts,
    ...(notes.length > 0 && { reason: notes.join(' ') }),
  };
}

/**
 * Collects the receipts that `work` adds as it goes. Once there is a receipt, a refusal is reported as the
 * outcome's reason instead of thrown.
 */
export async function collecting(
  notes: string[],
  work: (receipts: SparkReceipt[]) => Promise<void>,
): Promise<SparkOutcome> {
  const receipts: SparkReceipt[] = [];
  try {
    await work(receipts);
  } catch (error) {
    if (!(error instanceof RefusedError) || receipts.length === 0) throw error;
    return outcomeOf(receipts, [...notes, error.message]);
  }
  return outcomeOf(receipts, notes);
}
