import type { RestoreReceipt, RestoreSummary } from '@laketender/services/restore/receipt';
import type { UndoneInstant } from '@laketender/services/rollback/receipt';
import type { Command } from 'commander';
import type { Wording } from '../table/print-outcome.ts';
import { addServiceCommand } from '../table/service-command.ts';
import { counted, describeCost, describeTotals } from '../table/words.ts';

export function registerRestore(program: Command): void {
  addServiceCommand(program, 'restore', {
    name: 'restore',
    description: 'undo every write after a savepoint, for good; stop the writers first',
    wording: WORDING,
  });
}

const WORDING: Wording<RestoreSummary, RestoreReceipt> = {
  nothing: 'Nothing to restore.',
  plan({ instant, savepoint, undone, ...totals }) {
    const verb = instant === null ? 'restore' : `finish the restore ${instant}`;
    return [
      `Would ${verb} to ${savepoint}: undo ${counted(undone.length, 'instant')}, delete ${describeTotals(totals)}`,
      ...undone.map(describeInstant),
    ];
  },
  receipt(receipt) {
    return [
      `Restored to ${receipt.savepoint} as ${receipt.instant}: undid ${counted(receipt.undone.length, 'instant')}`,
      ...receipt.undone.map(describeInstant),
      `  deleted   ${describeTotals(receipt.before)}`,
      `  took      ${describeCost(receipt)}`,
    ];
  },
};

function describeInstant({ time, action }: UndoneInstant): string {
  return `  ${time}  ${action}`;
}
