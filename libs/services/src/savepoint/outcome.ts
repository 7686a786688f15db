import type { Cost } from '@laketender/engine/run/cost';
import type { SavepointOutcome, SavepointReceipt, SavepointSummary } from './receipt.ts';

export function doneWith(
  change: SavepointReceipt['change'],
  summary: SavepointSummary,
  cost: Cost,
): SavepointOutcome {
  const { instant, files, bytes } = summary;
  const kept = { files, bytes };
  const none = { files: 0, bytes: 0 };
  const receipt: SavepointReceipt = {
    service: 'savepoint',
    engine: 'native',
    instant,
    change,
    plannedBy: 'laketender',
    rolledBackAttempt: false,
    verified: true,
    ...(change === 'created' ? { before: none, after: kept } : { before: kept, after: none }),
    ...cost,
  };
  return { status: 'done', plans: [summary], receipts: [receipt] };
}

export function unchanged(dryRun: boolean | undefined, reason: string): SavepointOutcome {
  return { status: dryRun ? 'dry-run' : 'nothing-to-do', plans: [], receipts: [], reason };
}
