import type { ArchivalReceipt, ArchivalSummary } from '@laketender/services/archiver/archive-timeline';
import type { UpkeepPlan, UpkeepReceipt } from '@laketender/services/metadata-upkeep/receipt';
import type { Command } from 'commander';
import { atLeast, type Wording } from './run-service.ts';
import { counted, describeCost, describeTotals } from './words.ts';

// What the commands `archive` and `metadata` share.

export interface KeptWrites {
  keepMin?: number | undefined;
  keepMax?: number | undefined;
}

export function withKeptWrites(command: Command): Command {
  return command
    .option('--keep-min <count>', 'the writes that stay on the timeline (default: 20)', atLeast(2))
    .option('--keep-max <count>', 'archive only above so many writes (default: 10 more)', atLeast(2));
}

export function keptWritesOf({ keepMin, keepMax }: KeptWrites, command: Command): KeptWrites {
  if ((keepMin ?? 0) > (keepMax ?? Infinity)) command.error('error: --keep-max must not be below --keep-min');
  return { keepMin, keepMax };
}

export const UPKEEP_WORDING: Wording<UpkeepPlan, UpkeepReceipt> = {
  nothing: 'Nothing to do for the metadata table.',
  plan(plan) {
    if ('instants' in plan) return [`Would archive ${describeSpan(plan)} (${describeTotals(plan)})`];
    const verb = plan.step === 'metadata-compaction' ? 'compact' : 'clean';
    const pending = plan.instant === null ? '' : ` by the pending plan ${plan.instant}`;
    return [`Would ${verb} the metadata table${pending} (${describeTotals(plan)})`];
  },
  receipt(receipt) {
    const verb = receipt.step === 'metadata-compaction' ? 'Compacted' : 'Cleaned';
    return [
      receipt.service === 'archival'
        ? `Archived ${describeSpan(receipt)}`
        : `${verb} the metadata table at ${receipt.instant}`,
      `  files     ${describeTotals(receipt.before)} -> ${describeTotals(receipt.after)}`,
      `  took      ${describeCost(receipt)}`,
    ];
  },
};

function describeSpan({ step, instants, first, last }: ArchivalSummary | ArchivalReceipt): string {
  const owner = step === 'archival' ? '' : ' of the metadata table';
  return `${counted(instants, 'instant')}${owner}, ${first} to ${last}`;
}
