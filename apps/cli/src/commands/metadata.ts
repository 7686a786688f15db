import type { Command } from 'commander';
import {
  atLeast,
  printOutcome,
  runOptionsOf,
  tableCommand,
  type ServiceFlags,
} from '../table/run-service.ts';
import { keptWritesOf, UPKEEP_WORDING, withKeptWrites, type KeptWrites } from '../table/upkeep.ts';

interface MetadataFlags extends ServiceFlags, KeptWrites {
  force?: boolean;
  compactAfter?: number;
}

export function registerMetadata(program: Command): void {
  withKeptWrites(
    tableCommand(
      program,
      'metadata',
      "compact, clean and archive a table's metadata table, if no writer does",
    ),
  )
    .option(
      '--compact-after <count>',
      'the delta commits at which a compaction is due (default: 10)',
      atLeast(1),
    )
    .option('--force', 'do it now, though writers could and though it is not due')
    .action(async (path: string, flags: MetadataFlags, command: Command) => {
      const { force, compactAfter } = flags;
      const options = {
        ...runOptionsOf(flags, command),
        ...keptWritesOf(flags, command),
        force,
        compactAfter,
      };
      const { maintainMetadata } = await import('@laketender/services/metadata-upkeep/maintain-metadata');
      await printOutcome(await maintainMetadata(path, options), flags, UPKEEP_WORDING);
    });
}
