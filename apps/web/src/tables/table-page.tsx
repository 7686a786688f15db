import './table.css';
import type { Job } from '@laketender/contracts/jobs';
import type { Table } from '@laketender/contracts/tables';
import { Pause, Play } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import { useCanOperate } from '../api/caller.ts';
import { useJobs } from '../api/jobs.ts';
import { useChangeTable, useTable } from '../api/tables.ts';
import { Checks } from '../checks/checks.tsx';
import { Failure, Loaded, Notice } from '../components/feedback.tsx';
import { Figure, RelativeTime } from '../components/figures.tsx';
import { PageHeading } from '../components/shell.tsx';
import { Tabs, useTab } from '../components/tabs.tsx';
import { DerivedNotice } from '../derived/derived-notice.tsx';
import { formatBytes, formatCount } from '../format.ts';
import { JobGrid } from '../jobs/job-grid.tsx';
import { JobStateBadge, summaryOf } from '../jobs/labels.tsx';
import { SERVICES } from '../jobs/services.ts';
import { Timeline } from '../timeline/timeline.tsx';
import { Changes } from './changes.tsx';
import { Consumers } from './consumers.tsx';
import { Decisions } from './decisions.tsx';
import { Definition } from './definition.tsx';
import { Doctor } from './doctor.tsx';
import { Files } from './files.tsx';
import { Findings } from './findings.tsx';
import { History } from './history.tsx';
import { lockOf, StatusBadge, Tags, typeOf } from './labels.tsx';
import { Preview } from './preview.tsx';
import { Savepoints } from './savepoints.tsx';
import { Settings } from './settings.tsx';

const TABS = [
  { id: 'timeline', label: 'Timeline', View: Timeline },
  { id: 'services', label: 'Services', View: Decisions },
  { id: 'doctor', label: 'Doctor', View: Doctor },
  { id: 'files', label: 'Files', View: Files },
  { id: 'history', label: 'History', View: History },
  { id: 'schema', label: 'Schema', View: Definition },
  { id: 'rows', label: 'Rows', View: Preview },
  { id: 'changes', label: 'Changes', View: Changes },
  { id: 'quality', label: 'Quality', View: Checks },
  { id: 'jobs', label: 'Jobs', View: TableJobs },
  { id: 'savepoints', label: 'Savepoints', View: Savepoints },
  { id: 'consumers', label: 'Consumers', View: Consumers },
  { id: 'settings', label: 'Settings', View: Settings },
] as const;

export function TablePage(): ReactNode {
  const { id = '' } = useParams();
  return <Loaded query={useTable(id)}>{(table) => <TableView key={table.id} table={table} />}</Loaded>;
}

function TableView({ table }: { table: Table }) {
  const tab = useTab(TABS);
  const latestJob = useJobs({ table: table.id, dryRun: 'false', limit: 1 }).data?.[0];
  const change = useChangeTable(table.id);
  const actions = useCanOperate() && (
    <>
      <button
        className="button"
        disabled={change.isPending}
        onClick={() => change.mutate({ paused: !table.paused })}
      >
        {table.paused ? <Play size={16} /> : <Pause size={16} />} {table.paused ? 'Resume' : 'Pause'}
      </button>
      <Link to={`/tables/${table.id}/run`} className="button primary">
        <Play size={16} /> Run a service
      </Link>
    </>
  );
  return (
    <>
      <PageHeading
        title={table.name}
        parent={{ to: '/', label: 'Fleet' }}
        badges={
          <>
            <StatusBadge table={table} /> <Tags tags={table.tags} />
          </>
        }
        subtitle={
          <>
            <bdi className="mono">{table.path}</bdi>
            {table.owner && (
              <>
                {' '}
                · owned by <bdi>{table.owner}</bdi>
              </>
            )}{' '}
            · observed <RelativeTime iso={table.observedAt} />
          </>
        }
        actions={actions}
      />
      <Failure error={change.error} />
      {tab.id !== 'doctor' && <Findings table={table} />}
      {table.paused && <Notice tone="neutral">No job starts on this table until it is resumed.</Notice>}
      {table.lock === null && !table.findings.some(({ rule }) => rule === 'no-lock') && (
        <Notice tone="neutral">
          Nothing is written to this table until its writers' lock is declared.{' '}
          <Link to="?tab=settings">Open the settings</Link>
        </Notice>
      )}
      <DerivedNotice tableId={table.id} />
      <Totals table={table} />
      {latestJob && <LatestJob job={latestJob} />}
      <Tabs label="Views of the table" tabs={TABS} current={tab} />
      <tab.View table={table} />
    </>
  );
}

function Totals({ table }: { table: Table }) {
  const { tableVersion, fileGroups, partitions, baseBytes, logBytes, logFiles, lastWriteAt, instants } =
    table.observation;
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
      <Figure
        label="Last write"
        value={lastWriteAt ? <RelativeTime iso={lastWriteAt} /> : 'Never'}
        note={formatCount(instants, 'active instant')}
      />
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
