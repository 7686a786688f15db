import type { Command } from 'commander';
import {
  atLeast,
  printOutcome,
  runOptionsOf,
  serviceCommand,
  type ServiceFlags,
} from '../table/run-service.ts';
import { keptWritesOf, UPKEEP_WORDING, withKeptWrites, type KeptWrites } from '../table/upkeep.ts';

export function registerArchive(program: Command): void {
  withKeptWrites(serviceCommand(program, 'archive', "move a table's old instants to its archive"))
    .option('--keep-hours <hours>', 'also keep the writes of so many hours, as the cleaner does', atLeast(1))
    .action(
      async (path: string, flags: ServiceFlags & KeptWrites & { keepHours?: number }, command: Command) => {
        const options = {
          ...runOptionsOf(flags, command),
          ...keptWritesOf(flags, command),
          keepHours: flags.keepHours,
        };
        const { archiveTable } = await import('@laketender/services/archival/archive-table');
        await printOutcome(await archiveTable(path, options), flags, {
          ...UPKEEP_WORDING,
          nothing: 'Nothing to archive.',
        });
      },
    );
}
