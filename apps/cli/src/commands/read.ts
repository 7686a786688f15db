import type { ReadFormat } from '@laketender/engine';
import { openTable } from '@laketender/table-format';
import { Option, type Command } from 'commander';
import { parseSize } from '../service/flags.ts';
import { interruption, print } from '../table/terminal.ts';

interface ReadFlags {
  format: ReadFormat;
  json?: boolean;
  readOptimized?: boolean;
  memory?: number;
}

export function registerRead(program: Command): void {
  const formats: ReadFormat[] = ['table', 'jsonl', 'csv', 'parquet'];
  const command: Command = program
    .command('read')
    .description("print a table's rows, with Hudi's meta columns")
    .argument('<path>', 'the table: a folder or a file:// URL')
    .option('--read-optimized', 'read only the base files, without what their logs change')
    .addOption(new Option('--format <format>', 'how to print the rows').choices(formats).default('table'))
    .addOption(new Option('--json', 'print one JSON document: an array of rows').conflicts('format'))
    .option('--memory <size>', 'memory for the whole command (default: 1GB)', parseSize)
    .action(async (path: string, { format, json, readOptimized, memory }: ReadFlags) => {
      if (format === 'parquet' && process.stdout.isTTY)
        command.error('error: Parquet is binary. Redirect it to a file.');
      const table = await openTable(path);
      const { readTable } = await import('@laketender/engine');
      await print(
        readTable(table, {
          format: json ? 'json' : format,
          readOptimized,
          memoryBytes: memory,
          signal: interruption(),
        }),
      );
    });
}
