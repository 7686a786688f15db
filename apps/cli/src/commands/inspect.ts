import { inspectTable, openTable, readArchivedInstants } from '@laketender/table-format';
import type { Command } from 'commander';
import { printJson } from '../table/terminal.ts';
import { TABLE_PATH } from '../table/flags.ts';

export function registerInspect(program: Command): void {
  program
    .command('inspect')
    .description("print a table's timeline and latest file slices as JSON")
    .argument('<path>', TABLE_PATH)
    .option('--json', 'print one JSON document, as it does anyway')
    .option('--archived', 'also list the archived instants')
    .action(async (path: string, flags: { archived?: boolean }) => {
      const table = await openTable(path);
      const { refuseCustomMerge } = await import('@laketender/engine');
      refuseCustomMerge(table);
      const archived = flags.archived && { archived: await readArchivedInstants(table) };
      await printJson({ ...(await inspectTable(table)), ...archived });
    });
}
