import './jobs.css';
import { jobStateSchema } from '@laketender/contracts/jobs';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { usePageOfJobs } from '../api/jobs.ts';
import { Choice } from '../components/choice.tsx';
import { CursorGrid, useCursor } from '../components/cursor-grid.tsx';
import { Empty } from '../components/feedback.tsx';
import { PageHeading } from '../components/shell.tsx';
import { useUrlFilters } from '../components/url-filters.ts';
import { JOB_COLUMNS, NoJobs } from './job-grid.tsx';
import { SERVICES } from './services.ts';
import { TableFilter } from './table-filter.tsx';

const SERVICE_NAMES = Object.fromEntries(Object.entries(SERVICES).map(([key, { name }]) => [key, name]));

export function JobsPage(): ReactNode {
  const [filters, setFilter] = useUrlFilters(['state', 'service', 'table', 'dryRun']);
  const page = usePageOfJobs({ ...filters, cursor: useCursor() });
  const searchFor = (state: string) =>
    new URLSearchParams(Object.entries({ ...filters, state }).filter(([, value]) => value)).toString();
  const empty = Object.values(filters).some(Boolean) ? (
    <Empty title="No job matches">
      <p>
        <Link to="/jobs">Show all jobs</Link>
      </p>
    </Empty>
  ) : (
    <NoJobs title="No jobs yet" />
  );
  return (
    <>
      <PageHeading title="Jobs" subtitle="Newest first. The list keeps itself up to date." />
      <div className="list-filters">
        <nav className="tabs capitalized" aria-label="Filter by state">
          {['', ...jobStateSchema.options].map((state) => (
            <Link
              key={state}
              to={{ search: searchFor(state) }}
              aria-current={state === filters.state && 'page'}
            >
              {state || 'all'}
            </Link>
          ))}
        </nav>
        <TableFilter id={filters.table} onChange={(id) => setFilter('table', id)} />
        <Choice
          label="Filter by service"
          value={filters.service}
          options={{ '': 'Any service', ...SERVICE_NAMES }}
          onChange={(service) => setFilter('service', service)}
        />
        <Choice
          label="Dry runs"
          value={filters.dryRun}
          options={{ '': 'With dry runs', false: 'Without dry runs', true: 'Only dry runs' }}
          onChange={(dryRun) => setFilter('dryRun', dryRun)}
        />
      </div>
      <CursorGrid label="Jobs" page={page} columns={JOB_COLUMNS} empty={empty} />
    </>
  );
}
