import type { ArchivalReceipt, ArchivalSummary } from '@laketender/services/archiver/archive-timeline';
import type { UpkeepPlan, UpkeepReceipt } from '@laketender/services/metadata-upkeep/receipt';
import type { Wording } from './print-outcome.ts';
import { counted, describeCost, describeTotals } from './words.ts';

// What the commands `archive` and `metadata` share.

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
