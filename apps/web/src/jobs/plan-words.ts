import type { FileTotals, NativePlan, Plan } from '@laketender/contracts/plans';
import type { Service } from '@laketender/contracts/services/declarations';
import { formatCount, formatInstant, formatTotals } from '../format.ts';
import { SERVICES, UPKEEP_STEPS } from './services.ts';

/** What a plan would do, in a line. */
export function describePlan(plan: Plan): string {
  if (plan.engine === 'spark') return `${SERVICES[plan.service].name} on Spark`;
  switch (plan.service) {
    case 'compaction':
      return `Compact ${formatCount(plan.fileGroups, 'file group')}`;
    case 'clustering':
      if (plan.fileGroups === 0) return 'Remove what an unfinished clustering left';
      return `Rewrite ${formatCount(plan.fileGroups, 'file group')} as ${formatCount(plan.outputs)}, in ${formatCount(plan.partitions.length, 'partition')}`;
    case 'cleaning':
      return `Delete ${formatCount(plan.files, 'old file')}`;
    case 'archival':
    case 'metadata':
      return UPKEEP_STEPS[plan.step] + (plan.instants ? `: ${formatCount(plan.instants, 'instant')}` : '');
    case 'rollback':
      return `Roll back the ${plan.rolledBack.action} ${plan.rolledBack.time}`;
    case 'restore':
      return `Undo ${formatCount(plan.undone.length, 'instant')}, back to ${plan.savepoint}`;
    case 'expiry':
      return `Drop ${formatCount(plan.partitions.length, 'partition')}`;
    case 'savepoint':
      return `Keep the files of ${plan.instant}`;
    case 'savepoint-deletion':
      return `Delete the savepoint ${plan.instant}`;
    case 'repair':
      return plan.action;
  }
}

/** Describes what these plans would delete. Returns undefined for a service that loses no data. */
export function describeLoss(service: Service, plans: Plan[]): string | undefined {
  const files = formatTotals(totalOf(plans));
  const last = plans.findLast((plan): plan is NativePlan => plan.engine === 'native');
  switch (service) {
    case 'cleaning': {
      const oldest = last?.service === 'cleaning' && last.oldestReadable;
      const reach = oldest ? `to before ${formatInstant(oldest)}` : 'to the writes that they belong to';
      return `This deletes ${files} for good. Time travel ${reach} stops working.`;
    }
    case 'rollback':
      return `This deletes what ${formatCount(plans.length, 'unfinished instant')} wrote (${files}), and ${plans.length === 1 ? 'it' : 'they'} can no longer commit that work.`;
    case 'restore': {
      const writes =
        last?.service === 'restore' ? `the ${formatCount(last.undone.length, 'instant')}` : 'every write';
      return `This deletes ${writes} after the savepoint, with the rows and files (${files}). It cannot be undone. Every writer must be stopped.`;
    }
    case 'expiry': {
      const partitions = last?.service === 'expiry' ? last.partitions.length : 0;
      return `This removes every row of ${formatCount(partitions, 'partition')} from the table. Cleaning later deletes the files (${files}).`;
    }
    case 'savepoint-deletion':
      return `This deletes the savepoint, so the table can no longer be restored to it. Cleaning may then delete the files that it kept (${files}).`;
    case 'repair':
      return "This changes the table under the writers' lock. A copy of each file that it removes is kept in the table's folder.";
    default:
      return undefined;
  }
}

export function totalOf(parts: FileTotals[]): FileTotals {
  return parts.reduce((sum, { files, bytes }) => ({ files: sum.files + files, bytes: sum.bytes + bytes }), {
    files: 0,
    bytes: 0,
  });
}
