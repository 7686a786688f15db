import type { Job, JobBatch } from '@laketender/contracts/jobs';
import type { ReactNode } from 'react';
import { useBatches } from '../api/jobs.ts';
import { Badge, Failure, type Tone } from '../components/feedback.tsx';
import { LongGrid, type Column } from '../components/grid.tsx';
import { formatBytes, formatCount, formatDuration } from '../format.ts';

const TONES: Record<JobBatch['state'], Tone> = {
  queued: 'neutral',
  running: 'info',
  done: 'good',
  stopped: 'neutral',
};

const INSTANT: Column<JobBatch> = {
  title: 'Instant',
  cell: ({ instant }) => <span className="mono">{instant}</span>,
};
const COLUMNS: Column<JobBatch>[] = [
  { title: 'Batch', cell: ({ number }) => number },
  { title: 'State', cell: ({ state }) => <Badge tone={TONES[state]}>{state}</Badge> },
  { title: 'Worker', cell: ({ worker }) => <bdi className="mono">{worker}</bdi> },
  { title: 'File groups', numeric: true, cell: ({ fileGroups }) => formatCount(fileGroups) },
  { title: 'Size', numeric: true, cell: ({ bytes }) => formatBytes(bytes) },
  { title: 'Runs', numeric: true, cell: ({ runs }) => runs },
  {
    title: 'Time',
    numeric: true,
    cell: ({ startedAt, finishedAt }) =>
      startedAt && finishedAt && formatDuration(Date.parse(finishedAt) - Date.parse(startedAt)),
  },
];

/** Shows how the job's latest attempt shares its work with other workers, if it does. */
export function JobBatches({ job }: { job: Job }): ReactNode {
  const { data, error } = useBatches(job);
  const batches = data?.filter(({ attempt }) => attempt === job.attempts) ?? [];
  if (batches.length === 0) return <Failure error={error} />;
  const done = batches.filter(({ state }) => state === 'done');
  const workers = new Set(batches.flatMap(({ worker }) => worker ?? []));
  const hasSeveralPlans = batches.some(({ instant }) => instant !== batches[0]?.instant);
  return (
    <section className="stack" aria-label="Batches">
      <h2>Batches</h2>
      <p className="muted">
        {formatCount(fileGroupsOf(done))} of {formatCount(fileGroupsOf(batches), 'file group')} rewritten, on{' '}
        {formatCount(workers.size, 'worker')}.
      </p>
      <LongGrid
        label="Batches"
        columns={hasSeveralPlans ? [INSTANT, ...COLUMNS] : COLUMNS}
        items={batches}
        keyOf={({ instant, number }) => `${instant}/${number}`}
      />
    </section>
  );
}

function fileGroupsOf(batches: JobBatch[]): number {
  return batches.reduce((sum, { fileGroups }) => sum + fileGroups, 0);
}
