import type { Job, Table } from '@laketender/contracts';
import { Play } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useParams, useSearchParams } from 'react-router';
import { useCanOperate } from '../api/caller.ts';
import { useJobs } from '../api/jobs.ts';
import { useTable } from '../api/tables.ts';
import { Loaded, Notice } from '../components/feedback.tsx';
import { Figure, Time } from '../components/figures.tsx';
import { PageHeading } from '../components/shell.tsx';
import { formatBytes, formatCount } from '../format.ts';
import { JobGrid } from '../jobs/job-grid.tsx';
import { JobStateBadge, summaryOf } from '../jobs/labels.tsx';
import { SERVICES } from '../jobs/services.ts';
import { FileSlices } from './file-slices.tsx';
import { explanationOf, lockOf, StatusBadge, statusOf, typeOf } from './labels.tsx';
import { Savepoints } from './savepoints.tsx';
import { Settings } from './settings.tsx';
import { ArchivedInstants, Timeline } from './timeline.tsx';

const TABS = [
  { id: 'timeline', label: 'Timeline', View: Timeline },
  { id: 'archive', label: 'Archive', View: ArchivedInstants },
  { id: 'file-slices', label: 'File slices', View: FileSlices },
  { id: 'savepoints', label: 'Savepoints', View: Savepoints },
  { id: 'jobs', label: 'Jobs', View: TableJobs },
  { id: 'settings', label: 'Settings', View: Settings },
] as const;

export function TablePage(): ReactNode {
  const { id = '' } = useParams();
  return <Loaded query={useTable(id)}>{(table) => <TableView key={table.id} table={table} />}</Loaded>;
}

function TableView({ table }: { table: Table }) {
  const [params] = useSearchParams();
  const tab = TABS.find(({ id }) => id === params.get('tab')) ?? TABS[0];
  const latestJob = useJobs({ table: table.id, dryRun: 'false', limit: '1' }).data?.[0];
  const button = useCanOperate() && (
    <Link to={`/tables/${table.id}/run`} className="button primary">
      <Play size={16} /> Run a service
    </Link>
  );
  return (
    <>
      <PageHeading
        title={table.name}
        parent={{ to: '/', label: 'Tables' }}
        badges={<StatusBadge table={table} />}
        subtitle={<bdi className="mono">{table.path}</bdi>}
        actions={button}
      />
      <Notice tone={statusOf(table).tone}>
        {explanationOf(table)} {table.observationError}{' '}
        {table.lock === null && table.observationError === null && (
          <Link to="?tab=settings">Open the settings</Link>
        )}
      </Notice>
      <Totals table={table} />
      {latestJob && <LatestJob job={latestJob} />}
      <nav className="tabs underlined" aria-label="Views of the table">
        {TABS.map(({ id, label }) => (
          <Link key={id} to={`?tab=${id}`} replace aria-current={id === tab.id && 'page'}>
            {label}
          </Link>
        ))}
        <small className="muted wide-only">
          Observed <Time iso={table.observedAt} />
        </small>
      </nav>
      <tab.View table={table} />
    </>
  );
}

function Totals({ table }: { table: Table }) {
  const { tableVersion, fileGroups, partitions, baseBytes, logBytes, logFiles } = table.observation;
  return (
    <dl className="card figures">
      <Figure label="Type" value={typeOf(table)} note={`Table version ${tableVersion}`} />
      <Figure
        label="File groups"
        value={formatCount(fileGroups)}
        note={`in ${formatCount(partitions, 'partition')}`}
      />
      <Figure label="Base files" value={formatBytes(baseBytes)} note="in the latest slices" />
      <Figure label="Logs" value={formatBytes(logBytes)} note={`in ${formatCount(logFiles, 'file')}`} />
      <Figure label="Profile" value={table.profile} note={lockOf(table.lock)} />
    </dl>
  );
}

function LatestJob({ job }: { job: Job }) {
  return (
    <section className="card latest-job" aria-label="Latest job">
      <span className="muted">Latest job</span>
      <strong>{SERVICES[job.service].name}</strong>
      <JobStateBadge job={job} />
      <span className="grow" aria-live="polite">
        {summaryOf(job)}
      </span>
      <Link to={`/jobs/${job.id}`}>{job.receipt ? 'See the receipt' : 'See the job'}</Link>
    </section>
  );
}

function TableJobs({ table }: { table: Table }) {
  return <JobGrid listing={useJobs({ table: table.id })} emptyTitle="No job has run on this table" />;
}
