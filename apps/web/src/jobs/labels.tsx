import type { Job, JobState } from '@laketender/contracts';
import type { ReactNode } from 'react';
import { Badge, Spinner, type Tone } from '../components/feedback.tsx';
import { formatBytes, formatCount } from '../format.ts';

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
export function summaryOf({ receipt, progress, reason, state, attempts, pool }: Job): string {
  if (state === 'queued' && attempts === 0) return `${reason} Waiting for a worker of pool ${pool}.`;
  if (!receipt) return progress ?? reason;
  const { before, after, rows } = receipt;
  const files = `${formatCount(before.files)} → ${formatCount(after.files, 'file')}`;
  return `${files}, ${formatBytes(before.bytes)} → ${formatBytes(after.bytes)}, ${formatCount(rows, 'row')} verified`;
}
