import { readArchivedInstants } from '@laketender/table-format/archive/read-archived';
import { inspectTable } from '@laketender/table-format/file-system-view/inspect';
import { openTable } from '@laketender/table-format/table/hudi-table';
import type { Command } from 'commander';
import { TABLE_PATH } from '../table/flags.ts';
import { printJson } from '../table/terminal.ts';

export function registerInspect(program: Command): void {
  program
    .command('inspect')
    .description("print a table's timeline and latest file slices as JSON")
    .argument('<path>', TABLE_PATH)
    .option('--json', 'print one JSON document, as it does anyway')
    .option('--archived', 'also list the archived instants')
    .action(async (path: string, flags: { archived?: boolean }) => {
      const table = await openTable(path, { readsNoRows: true });
      const archived = flags.archived && { archived: await readArchivedInstants(table) };
      await printJson({ ...(await inspectTable(table)), ...archived });
    });
}
