import type { CompactionOutcome, Footprint, PlanSummary, Receipt } from '@laketender/engine';

const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

/** An outcome in words. */
export function reportOf({ status, plans, receipts, deferred }: CompactionOutcome): string {
  const lines = status === 'dry-run' ? plans.map(describePlan) : receipts.flatMap(describeReceipt);
  if (lines.length === 0) lines.push('Nothing to compact.');
  if (deferred !== undefined) lines.push(`The remaining backlog was left. ${deferred}`);
  return lines.map((line) => `${line}\n`).join('');
}

function describePlan(plan: PlanSummary): string {
  const action =
    plan.instant === null ? 'Would plan and compact' : `Would run the pending plan ${plan.instant}:`;
  return `${action} ${counted(plan.fileGroups, 'file group')} (${describeFootprint(plan)})`;
}

function describeReceipt(receipt: Receipt): string[] {
  const total = (change: 'inserts' | 'updates' | 'deletes'): string =>
    receipt.fileGroups.reduce((sum, group) => sum + group[change], 0).toLocaleString('en');
  const planner = receipt.plannedBy === 'writer' ? ", the writer's plan" : '';
  return [
    `Committed ${receipt.instant}${planner}: ${counted(receipt.fileGroups.length, 'file group')}`,
    `  files     ${describeFootprint(receipt.before)} -> ${describeFootprint(receipt.after)}`,
    `  changes   ${total('inserts')} inserted, ${total('updates')} updated, ${total('deletes')} deleted`,
    `  verified  ${counted(receipt.rows, 'row')}, checksum ${receipt.checksum}`,
    `  took      ${(receipt.wallMs / 1000).toFixed(1)} s, ${(receipt.cpuMs / 1000).toFixed(1)} s of CPU`,
  ];
}

function describeFootprint({ files, bytes }: Footprint): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${counted(files, 'file')}, ${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${UNITS[power]}`;
}

function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
