import { RefusedError } from '@laketender/table-format';
import type { Command } from 'commander';
import { parseSize } from '../service/flags.ts';
import { reportOf } from '../table/compaction-report.ts';
import { engineOption, lockSpecOf, withChangeOptions, type ChangeFlags } from '../table/flags.ts';
import { interruption, print, printJson } from '../table/terminal.ts';

interface CompactFlags extends ChangeFlags {
  engine: string;
  memory?: number;
  pendingOnly?: boolean;
}

export function registerCompact(program: Command): void {
  const command = program
    .command('compact')
    .description("run a table's pending compaction plans, then plan and run the remaining backlog")
    .argument('<path>', 'the table: a folder or a file:// URL');
  withChangeOptions(command)
    .option('--pending-only', 'run the pending plans, and make none')
    .addOption(engineOption())
    .option('--memory <size>', 'memory for the whole command (default: 1GB)', parseSize)
    .action(async (path: string, flags: CompactFlags) => {
      const lock = lockSpecOf(flags, command);
      if (flags.engine === 'spark')
        throw new RefusedError('The spark engine is not supported (supported: native).');
      const { compactTable } = await import('@laketender/engine');
      const { timezone, index, dryRun, pendingOnly, memory: memoryBytes } = flags;
      const outcome = await compactTable(path, {
        ...{ lock, timezone, index, dryRun, pendingOnly, memoryBytes },
        signal: interruption(),
        onProgress: (message) => console.error(message),
      });
      await (flags.json ? printJson(outcome) : print([reportOf(outcome)]));
    });
}
