import type { SavepointReceipt, SavepointSummary } from '@laketender/services/savepoint/receipt';
import type { Command } from 'commander';
import { TABLE_PATH } from '../table/flags.ts';
import {
  printOutcome,
  runOptionsOf,
  tableCommand,
  type ServiceFlags,
  type Wording,
} from '../table/run-service.ts';
import { print, printJson } from '../table/terminal.ts';
import { counted, describeTotals } from '../table/words.ts';

export function registerSavepoint(program: Command): void {
  const savepoint = program.command('savepoint').description("create, list or delete a table's savepoints");

  tableCommand(savepoint, 'create', "keep a write's files from the cleaner, so that it can be restored to")
    .argument('[instant]', 'a completed write (default: the latest)')
    .option('--comment <text>', 'what the savepoint is for')
    .action(async (path: string, instant: string | undefined, flags: CreateFlags, command: Command) => {
      const options = { ...runOptionsOf(flags, command), instant, comment: flags.comment };
      const { createSavepoint } = await import('@laketender/services/savepoint/create-savepoint');
      await printOutcome(await createSavepoint(path, options), flags, CREATING);
    });

  savepoint
    .command('list')
    .description('list the savepoints, oldest first')
    .argument('<path>', TABLE_PATH)
    .option('--json', 'print one JSON document')
    .action(async (path: string, { json }: { json?: boolean }) => {
      const { listSavepoints } = await import('@laketender/services/savepoint/list-savepoints');
      const savepoints = await listSavepoints(path);
      const lines = savepoints.length > 0 ? savepoints.map(describeSavepoint) : ['No savepoints.'];
      await (json ? printJson({ savepoints }) : print(lines.map((line) => `${line}\n`)));
    });

  tableCommand(savepoint, 'delete', 'delete a savepoint, so that the next clean can delete its files')
    .argument('<instant>', "the savepoint's instant")
    .action(async (path: string, instant: string, flags: ServiceFlags, command: Command) => {
      const options = { ...runOptionsOf(flags, command), instant };
      const { deleteSavepoint } = await import('@laketender/services/savepoint/delete-savepoint');
      await printOutcome(await deleteSavepoint(path, options), flags, DELETING);
    });
}

interface CreateFlags extends ServiceFlags {
  comment?: string;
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
