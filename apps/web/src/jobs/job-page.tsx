import type { Job } from '@laketender/contracts';
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import { useJob } from '../api/jobs.ts';
import { Loaded, Notice } from '../components/feedback.tsx';
import { Figure, Time } from '../components/figures.tsx';
import { PageHeading } from '../components/shell.tsx';
import { JobStateBadge, summaryOf, TONES } from './labels.tsx';
import { Receipt } from './receipt.tsx';

export function JobPage(): ReactNode {
  const { id = '' } = useParams();
  return <Loaded query={useJob(id)}>{(job) => <JobView job={job} />}</Loaded>;
}

function JobView({ job }: { job: Job }) {
  const timeOf = (iso: string | null) => (iso ? <Time iso={iso} /> : '–');
  return (
    <>
      <PageHeading
        title={`Compaction of ${job.table.name}`}
        parent={{ to: '/jobs', label: 'Jobs' }}
        badges={<JobStateBadge job={job} />}
        subtitle={<span className="mono">{job.id}</span>}
        actions={
          <Link to={`/tables/${job.table.id}`} className="button">
            Open the table
          </Link>
        }
      />
      <Notice tone={TONES[job.state]}>{job.receipt ? job.reason : summaryOf(job)}</Notice>
      <dl className="card figures quiet">
        <Figure
          label="Asked for"
          value={timeOf(job.createdAt)}
          note={
            <>
              by <bdi>{job.requestedBy}</bdi>
            </>
          }
        />
        <Figure label="Started" value={timeOf(job.startedAt)} note={`in pool ${job.pool}`} />
        <Figure label="Finished" value={timeOf(job.finishedAt)} />
        <Figure label="Attempts" value={job.attempts} />
      </dl>
      {job.receipt && <Receipt receipt={job.receipt} />}
    </>
  );
}
