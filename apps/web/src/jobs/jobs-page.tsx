import type { JobState } from '@laketender/contracts';
import type { ReactNode } from 'react';
import { Link, useSearchParams } from 'react-router';
import { useJobs } from '../api/jobs.ts';
import { PageHeading } from '../components/shell.tsx';
import { JobGrid } from './job-grid.tsx';

const FILTERS: (JobState | '')[] = ['', 'queued', 'running', 'succeeded', 'skipped', 'failed', 'cancelled'];

export function JobsPage(): ReactNode {
  const [params] = useSearchParams();
  const state = params.get('state') ?? '';
  const filters = (
    <nav className="tabs capitalized" aria-label="Filter by state">
      {FILTERS.map((filter) => (
        <Link
          key={filter}
          to={filter ? `?state=${filter}` : '/jobs'}
          aria-current={filter === state && 'page'}
        >
          {filter || 'all'}
        </Link>
      ))}
    </nav>
  );
  return (
    <>
      <PageHeading
        title="Jobs"
        subtitle="Newest first. The list keeps itself up to date."
        actions={filters}
      />
      <JobGrid listing={useJobs({ state })} emptyTitle={state ? `No ${state} jobs` : 'No jobs yet'} />
    </>
  );
}
