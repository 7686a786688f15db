import type { RestoreReceipt, RestoreSummary, UndoneInstant } from '@laketender/services/rollback/receipt';
import type { Command } from 'commander';
import { parseInstant } from '../table/flags.ts';
import {
  printOutcome,
  runOptionsOf,
  serviceCommand,
  type ServiceFlags,
  type Wording,
} from '../table/run-service.ts';
import { counted, describeCost, describeTotals } from '../table/words.ts';

export function registerRestore(program: Command): void {
  serviceCommand(program, 'restore', 'undo every write after a savepoint, for good; stop the writers first')
    .argument('<savepoint>', 'the time of the savepointed commit', parseInstant)
    .option('--force', 'take a write without a heartbeat for failed, and act on a table that Flink writes')
    .action(
      async (
        path: string,
        savepoint: string,
        flags: ServiceFlags & { force?: boolean },
        command: Command,
      ) => {
        const options = runOptionsOf(flags, command);
        const { restoreTable } = await import('@laketender/services/restore/restore-table');
        await printOutcome(
          await restoreTable(path, { ...options, savepoint, force: flags.force }),
          flags,
          WORDING,
        );
      },
    );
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
