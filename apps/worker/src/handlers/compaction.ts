import type { AttemptOutcome, JobReceipt, WorkOrder } from '@laketender/contracts';
import { compactTable, type CompactionReceipt as Receipt } from '@laketender/engine';
import type { Run } from './handler.ts';

export async function compact(order: WorkOrder, run: Run): Promise<AttemptOutcome> {
  const { path, lock, writer, pendingOnly, memoryBytes } = order;
  const { receipts, reason: deferred } = await compactTable(path, {
    lock,
    timezone: writer.timezone,
    index: writer.index,
    pendingOnly,
    memoryBytes,
    ...run,
  });
  if (receipts.length === 0) {
    const idle = pendingOnly ? 'No compaction plan is pending.' : 'No file slice has logs to compact.';
    return { kind: 'skipped', reason: deferred ?? idle };
  }
  const done = `Verified and committed ${receipts.map(({ instant }) => instant).join(' and ')}.`;
  const reason = deferred === undefined ? done : `${done} The rest was not planned: ${deferred}`;
  return {
    kind: 'succeeded',
    reason,
    receipt: total(receipts.filter((receipt) => receipt.engine === 'native')),
  };
}

function total(plans: Receipt[]): JobReceipt {
  const sum = (of: (plan: Receipt) => number) => plans.reduce((sum, plan) => sum + of(plan), 0);
  const footprint = (side: 'before' | 'after') => ({
    files: sum((plan) => plan[side].files),
    bytes: sum((plan) => plan[side].bytes),
  });
  return {
    engine: 'native',
    verified: plans.every((plan) => plan.verified),
    rows: sum((plan) => plan.rows),
    before: footprint('before'),
    after: footprint('after'),
    wallMs: sum((plan) => plan.wallMs),
    cpuMs: sum((plan) => plan.cpuMs),
    plans,
  };
}
