import type { Command } from 'commander';
import { addServiceCommand } from '../table/service-command.ts';
import { UPKEEP_WORDING } from '../table/upkeep.ts';

export function registerMetadata(program: Command): void {
  addServiceCommand(program, 'metadata', {
    name: 'metadata',
    description: "compact, clean and archive a table's metadata table, if no writer does",
    wording: UPKEEP_WORDING,
  });
}
