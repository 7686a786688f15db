import type { Job, JobState } from '@laketender/contracts/jobs';
import type { ReactNode } from 'react';
import { Badge, Spinner, type Tone } from '../components/feedback.tsx';
import { formatBytes, formatCount, formatTotals } from '../format.ts';
import { totalOf } from './plan-words.ts';

export const TONES: Record<JobState, Tone> = {
  queued: 'neutral',
  running: 'info',
  succeeded: 'good',
  skipped: 'neutral',
  failed: 'bad',
  cancelled: 'neutral',
};

export function JobStateBadge({ job: { state } }: { job: Job }): ReactNode {
  return (
    <Badge tone={TONES[state]}>
      {state === 'running' && <Spinner />}
      {state}
    </Badge>
  );
}

/** The job in one line: what it is doing, what it did, or why it did nothing. */
export function summaryOf(job: Job): string {
  const { receipt, preview, progress, reason, state, attempts, pool, cancelledBy } = job;
  if (state === 'queued' && attempts === 0) return `${reason} Waiting for its turn in pool ${pool}.`;
  if (state === 'running' && cancelledBy !== null) return `Stopping, since ${cancelledBy} cancelled it.`;
  if (preview) return `It would touch ${formatTotals(totalOf(preview.plans))}`;
  if (!receipt || job.service.startsWith('savepoint') || job.service === 'repair') return progress ?? reason;
  const { before, after, rows, verified } = receipt;
  if (after.files === 0) return `${formatTotals(before)} ${job.service === 'expiry' ? 'dropped' : 'deleted'}`;
  const files = `${formatCount(before.files)} → ${formatCount(after.files, 'file')}`;
  const proof = rows !== undefined && verified ? `, ${formatCount(rows, 'row')} verified` : '';
  return `${files}, ${formatBytes(before.bytes)} → ${formatBytes(after.bytes)}${proof}`;
}
