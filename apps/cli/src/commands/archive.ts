import type { Command } from 'commander';
import { addServiceCommand } from '../table/service-command.ts';
import { UPKEEP_WORDING } from '../table/upkeep.ts';

export function registerArchive(program: Command): void {
  addServiceCommand(program, 'archival', {
    name: 'archive',
    description: "move a table's old instants to its archive",
    wording: { ...UPKEEP_WORDING, nothing: 'Nothing to archive.' },
  });
}
