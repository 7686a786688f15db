import type { Alert } from '@laketender/contracts/events';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { usePageOfAlerts } from '../api/alerts.ts';
import { Choice } from '../components/choice.tsx';
import { CursorGrid, useCursor } from '../components/cursor-grid.tsx';
import { Badge, Empty } from '../components/feedback.tsx';
import { Time } from '../components/figures.tsx';
import type { Column } from '../components/grid.tsx';
import { useUrlFilters } from '../components/url-filters.ts';
import { formatDuration } from '../format.ts';
import { SEVERITY_TONES } from '../tables/labels.tsx';

const COLUMNS: Column<Alert>[] = [
  {
    title: 'Table',
    cell: ({ table }) => (
      <Link to={`/tables/${table.id}`} className="name">
        <bdi>{table.name}</bdi>
      </Link>
    ),
  },
  {
    title: 'Severity',
    cell: ({ finding: { severity }, resolvedAt }) => (
      <Badge tone={resolvedAt ? 'neutral' : SEVERITY_TONES[severity]}>{severity}</Badge>
    ),
  },
  {
    title: 'What is wrong, and what to do',
    cell: ({ finding }) => (
      <span className="prose">
        {finding.summary}
        <small>{finding.evidence}</small>
        <small>{finding.remedy}</small>
      </span>
    ),
  },
  {
    title: 'Opened',
    cell: ({ openedAt, resolvedAt }) => (
      <>
        <Time iso={openedAt} />
        <small>
          {resolvedAt
            ? `resolved after ${formatDuration(Date.parse(resolvedAt) - Date.parse(openedAt))}`
            : 'still open'}
        </small>
      </>
    ),
  },
];

export function Alerts(): ReactNode {
  const [{ state }, setFilter] = useUrlFilters(['state']);
  const page = usePageOfAlerts({ state: state === 'all' ? '' : state || 'open', cursor: useCursor() });
  return (
    <>
      <div className="row spread">
        <p className="muted">
          An alert is open while a table is damaged or cannot be read, misses its objective or fails a check,
          or while its jobs, ingestions or refreshes keep failing.
        </p>
        <Choice
          label="Filter by state"
          value={state}
          options={{ '': 'Open', resolved: 'Resolved', all: 'Open and resolved' }}
          onChange={(chosen) => setFilter('state', chosen)}
        />
      </div>
      <CursorGrid
        label="Alerts"
        page={page}
        columns={COLUMNS}
        empty={<Empty title={state === 'all' ? 'No alerts' : `No ${state || 'open'} alerts`} />}
      />
    </>
  );
}
