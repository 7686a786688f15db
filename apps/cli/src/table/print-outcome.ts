import type { Outcome, ServicePlan, ServiceReceipt } from '@laketender/services/service/outcome';
import type { SparkReceipt } from '@laketender/services/service/spark-receipt';
import { print, printJson } from './terminal.ts';
import { counted, describeTotals } from './words.ts';

/** How the plans and receipts of one service's native executor are put in words. */
export interface Wording<Plan, Receipt> {
  nothing: string;
  plan(plan: Plan): string[];
  receipt(receipt: Receipt): string[];
}

/** `whyIdle` explains a run that had nothing to do, unless the outcome has a reason. */
export function printOutcome(
  outcome: Outcome,
  { json }: { json?: boolean },
  wording: Wording<unknown, unknown>,
  whyIdle?: string,
): Promise<void> {
  if (json) return printJson(outcome);
  const { status, plans, receipts, reason, engineReason } = outcome;
  const describePlan = (plan: ServicePlan): string[] =>
    plan.engine === 'spark'
      ? [`Spark would run ${plan.instant ?? 'a new plan'} (${describeTotals(plan)})`]
      : wording.plan(plan);
  const describeReceipt = (receipt: ServiceReceipt): string[] =>
    receipt.engine === 'spark' ? describeSparkReceipt(receipt as SparkReceipt) : wording.receipt(receipt);
  const lines = status === 'dry-run' ? plans.flatMap(describePlan) : receipts.flatMap(describeReceipt);
  const notes = [reason ?? (lines.length > 0 ? undefined : whyIdle), engineReason].filter(
    (note) => note !== undefined,
  );
  return print([...(lines.length > 0 ? lines : [wording.nothing]), ...notes].map((line) => `${line}\n`));
}

function describeSparkReceipt(receipt: SparkReceipt): string[] {
  const { service, instant, verification, rows, checksum, removedInstants = [], spark } = receipt;
  const planner = receipt.plannedBy === 'writer' ? ", the writer's plan" : '';
  const proof = [
    `by ${verification.method}, ${verification.when.replace('-', ' the ')}`,
    ...(rows === undefined ? [] : [counted(rows, 'row')]),
    ...(checksum === undefined ? [] : [`checksum ${checksum}`]),
  ];
  return [
    `Spark ran the ${service}${instant === null ? '' : ` ${instant}`}${planner}`,
    `  files     ${describeTotals(receipt.before)} -> ${describeTotals(receipt.after)}`,
    ...(removedInstants.length > 0 ? [`  removed   ${counted(removedInstants.length, 'instant')}`] : []),
    `  verified  ${proof.join(', ')}`,
    ...(verification.limitedBy === undefined ? [] : [`            ${verification.limitedBy}`]),
    `  took      ${(receipt.wallMs / 1000).toFixed(1)} s, as ${spark.applicationId} on ${spark.master}`,
  ];
}
