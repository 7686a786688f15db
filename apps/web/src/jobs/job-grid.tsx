import './jobs.css';
import type { Job } from '@laketender/contracts/jobs';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { Listing } from '../api/core/queries.ts';
import { Empty } from '../components/feedback.tsx';
import { Time } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { formatDuration } from '../format.ts';
import { JobStateBadge, summaryOf } from './labels.tsx';
import { SERVICES } from './services.ts';

export const JOB_COLUMNS: Column<Job>[] = [
  {
    title: 'Job',
    cell: ({ id, table, service, request, requestedBy }) => (
      <>
        <Link to={`/jobs/${id}`} className="name job-name" title={table.name}>
          <bdi>{table.name}</bdi>
        </Link>
        <small>
          {SERVICES[service].name}
          {request.dryRun && ' (dry run)'}, by <bdi>{requestedBy}</bdi>
        </small>
      </>
    ),
  },
  { title: 'State', cell: (job) => <JobStateBadge job={job} /> },
  {
    title: 'Result',
    cell: (job) => (
      <span className="prose">
        {summaryOf(job)}
        <small>{job.cause}</small>
      </span>
    ),
  },
  { title: 'Asked for', cell: ({ createdAt }) => <Time iso={createdAt} /> },
  {
    title: 'Took',
    numeric: true,
    cell: ({ startedAt, finishedAt }) =>
      startedAt && finishedAt ? formatDuration(Date.parse(finishedAt) - Date.parse(startedAt)) : '–',
  },
];

export function JobGrid({ listing, emptyTitle }: { listing: Listing<Job>; emptyTitle: string }): ReactNode {
  const empty = <NoJobs title={emptyTitle} />;
  return (
    <PagedGrid label="Jobs" listing={listing} columns={JOB_COLUMNS} keyOf={(job) => job.id} empty={empty} />
  );
}

export function NoJobs({ title }: { title: string }): ReactNode {
  return (
    <Empty title={title}>
      <p>A job starts when a table's profile finds work due, or when someone asks for one on its page.</p>
    </Empty>
  );
}
