import type { RollbackReceipt, RollbackSummary } from '@laketender/services/rollback/receipt';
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

interface RollbackFlags extends ServiceFlags {
  force?: boolean;
}

export function registerRollback(program: Command): void {
  serviceCommand(program, 'rollback', 'roll back a failed write or service; by default, every failed write')
    .argument('[instant]', 'the time of the pending write, compaction or clustering', parseInstant)
    .option('--force', 'take a write without a heartbeat for failed, and one that Flink may still commit')
    .option('--pending-only', 'finish the pending rollbacks, and plan none')
    .action(async (path: string, instant: string | undefined, flags: RollbackFlags, command: Command) => {
      const options = runOptionsOf(flags, command);
      const { rollBackTable } = await import('@laketender/services/rollback/roll-back-table');
      await printOutcome(
        await rollBackTable(path, { ...options, instant, force: flags.force }),
        flags,
        WORDING,
      );
    });
}

const WORDING: Wording<RollbackSummary, RollbackReceipt> = {
  nothing: 'Nothing to roll back.',
  plan({ instant, rolledBack: { action, time }, rollbackLogs, ...totals }) {
    const verb = instant === null ? 'roll back' : `finish the rollback ${instant} of`;
    const logs = rollbackLogs > 0 ? `, and add ${counted(rollbackLogs, 'log')} with a rollback block` : '';
    return [`Would ${verb} the ${action} ${time}: delete ${describeTotals(totals)}${logs}`];
  },
  receipt(receipt) {
    const { instant, rolledBack, after } = receipt;
    const planner = receipt.plannedBy === 'writer' ? ", the writer's plan" : '';
    const how = receipt.planKept ? ', and kept its plan' : ` as ${instant}${planner}`;
    return [
      `Rolled back the ${rolledBack.action} ${rolledBack.time}${how}`,
      `  deleted   ${describeTotals(receipt.before)}`,
      ...(after.files > 0 ? [`  added     ${counted(after.files, 'log')} with a rollback block`] : []),
      ...(receipt.reachedMetadataTable ? ['  erased    its commit in the metadata table'] : []),
      `  took      ${describeCost(receipt)}`,
    ];
  },
};
