import { inspectTable, openTable } from '@laketender/table-format';
import type { Command } from 'commander';
import { printJson } from '../table/terminal.ts';

export function registerInspect(program: Command): void {
  program
    .command('inspect')
    .description("print a table's timeline and latest file slices as JSON")
    .argument('<path>', 'the table: a folder or a file:// URL')
    .option('--json', 'print one JSON document, as it does anyway')
    .action(async (path: string) => {
      const table = await openTable(path);
      const { refuseCustomMerge } = await import('@laketender/engine');
      refuseCustomMerge(table);
      await printJson(await inspectTable(table));
    });
}
