import type { SavepointReceipt, SavepointSummary } from '@laketender/services/savepoint/receipt';
import { openReadHandle } from '@laketender/services/service/table-handle';
import type { Command } from 'commander';
import { TABLE_PATH } from '../table/flags.ts';
import type { Wording } from '../table/print-outcome.ts';
import { addServiceCommand } from '../table/service-command.ts';
import { print, printJson } from '../table/terminal.ts';
import { counted, describeTotals } from '../table/words.ts';

export function registerSavepoint(program: Command): void {
  const savepoint = program.command('savepoint').description("create, list or delete a table's savepoints");

  addServiceCommand(savepoint, 'savepoint', {
    name: 'create',
    description: "keep a write's files from the cleaner, so that it can be restored to",
    wording: CREATING,
  });

  savepoint
    .command('list')
    .description('list the savepoints, oldest first')
    .argument('<path>', TABLE_PATH)
    .option('--json', 'print one JSON document')
    .action(async (path: string, { json }: { json?: boolean }) => {
      const { listSavepoints } = await import('@laketender/services/savepoint/list-savepoints');
      const savepoints = await listSavepoints(openReadHandle({ location: path }));
      const lines = savepoints.length > 0 ? savepoints.map(describeSavepoint) : ['No savepoints.'];
      await (json ? printJson({ savepoints }) : print(lines.map((line) => `${line}\n`)));
    });

  addServiceCommand(savepoint, 'savepoint-deletion', {
    name: 'delete',
    description: 'delete a savepoint, so that the next clean can delete its files',
    wording: DELETING,
  });
}

const CREATING: Wording<SavepointSummary, SavepointReceipt> = {
  nothing: 'Nothing to create.',
  plan: (plan) => [`Would create the savepoint ${plan.instant}, which keeps ${describeTotals(plan)}`],
  receipt: ({ instant, after }) => [`Created the savepoint ${instant}, which keeps ${describeTotals(after)}`],
};

const DELETING: Wording<SavepointSummary, SavepointReceipt> = {
  nothing: 'Nothing to delete.',
  plan: (plan) => [`Would delete the savepoint ${plan.instant}, which keeps ${describeTotals(plan)}`],
  receipt: ({ instant, before }) => [
    `Deleted the savepoint ${instant}, which kept ${describeTotals(before)}`,
  ],
};

function describeSavepoint(savepoint: SavepointSummary): string {
  const { instant, createdAt, createdBy, comment, missingFiles } = savepoint;
  const missing = missingFiles > 0 ? `, ${counted(missingFiles, 'file')} missing` : '';
  const parts = [
    instant,
    `${describeTotals(savepoint)}${missing}`,
    createdAt,
    createdBy,
    comment && JSON.stringify(comment),
  ];
  return parts.filter((part) => part !== '').join('  ');
}
