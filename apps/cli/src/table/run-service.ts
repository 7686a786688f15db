import type { Plan } from '@laketender/contracts/plans';
import type { RunOptions } from '@laketender/engine/run/options';
import type { SparkReceipt } from '@laketender/services/executor/on-engine';
import type { Outcome, ServicePlan, ServiceReceipt } from '@laketender/services/service/outcome';
import { InvalidArgumentError, type Command } from 'commander';
import { parseSize } from '../service/flags.ts';
import { describeSparkReceipt, engineOptionsOf, withEngineFlags, type EngineFlags } from './engine-flags.ts';
import { lockSpecOf, TABLE_PATH, withChangeOptions, type ChangeFlags } from './flags.ts';
import { interruption, print, printJson } from './terminal.ts';
import { describeTotals } from './words.ts';
import { writerOf } from './writer-flags.ts';

export interface ServiceFlags extends ChangeFlags, EngineFlags {
  memory?: number;
  pendingOnly?: boolean;
}

/** How one service's outcome is put in words. */
export interface Wording<Plan, Receipt> {
  nothing: string;
  plan(plan: Plan): string[];
  receipt(receipt: Receipt): string[];
}

/** A command that changes the table in its first argument. */
export function tableCommand(parent: Command, name: string, description: string): Command {
  const command = parent.command(name).description(description);
  return withChangeOptions(command.argument('<path>', TABLE_PATH)).option(
    '--memory <size>',
    'memory for the whole command (default: 1GB)',
    parseSize,
  );
}

/** A table command that either engine can run. */
export function serviceCommand(parent: Command, name: string, description: string): Command {
  return withEngineFlags(tableCommand(parent, name, description));
}

export function runOptionsOf(flags: ServiceFlags, command: Command): RunOptions {
  const { timezone, index, dryRun, pendingOnly, memory: memoryBytes } = flags;
  return {
    ...{ lock: lockSpecOf(flags, command), timezone, index, dryRun, pendingOnly, memoryBytes },
    ...engineOptionsOf(flags),
    writer: writerOf(flags),
    signal: interruption(),
    onProgress: (message) => console.error(message),
  };
}

export function printOutcome<Plan extends ServicePlan, Receipt extends ServiceReceipt>(
  outcome: Outcome<Plan | ServicePlan, Receipt | SparkReceipt>,
  { json }: ChangeFlags,
  wording: Wording<Plan, Receipt>,
): Promise<void> {
  if (json) return printJson(outcome);
  const { status, plans, receipts, reason, engineReason } = outcome;
  const describePlan = (plan: ServicePlan): string[] =>
    plan.engine === 'spark'
      ? [`Spark would run ${plan.instant ?? 'a new plan'} (${describeTotals(plan)})`]
      : wording.plan(plan as Plan);
  const describeReceipt = (receipt: Receipt | SparkReceipt): string[] =>
    receipt.engine === 'spark' ? describeSparkReceipt(receipt as SparkReceipt) : wording.receipt(receipt);
  const lines = status === 'dry-run' ? plans.flatMap(describePlan) : receipts.flatMap(describeReceipt);
  const notes = [reason, engineReason].filter((note) => note !== undefined);
  return print([...(lines.length > 0 ? lines : [wording.nothing]), ...notes].map((line) => `${line}\n`));
}

/** A parser for a flag's whole number. */
export function atLeast(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, at least ${least}.`);
  };
}

/** A parser for a flag that can be given several times. */
export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}
