import { HEALTHS } from '@laketender/contracts/decisions';
import type { Overview } from '@laketender/contracts/overview';
import type { TableFilter } from '@laketender/contracts/tables';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { Tone } from '../components/feedback.tsx';
import { usePeriod } from '../components/period.tsx';
import { formatBytes, formatCount, formatDuration } from '../format.ts';
import { HEALTH } from '../tables/labels.tsx';
import { TABLE_LIST_ID } from './table-list.tsx';

export function Summary({ overview: { tables, jobs, reclaimedBytes } }: { overview: Overview }): ReactNode {
  const period = usePeriod().label;
  const ended = jobs.succeeded + jobs.failed;
  const unhealthy = tables.byHealth.critical + tables.byHealth.warning;
  const missed = tables.missingObjective;
  return (
    <div className="summary">
      <Tile
        label="Health"
        value={
          unhealthy === 0
            ? 'All is well'
            : `${formatCount(unhealthy)} ${unhealthy === 1 ? 'needs' : 'need'} attention`
        }
        tone={tables.byHealth.critical > 0 ? 'bad' : unhealthy > 0 ? 'warn' : 'good'}
      >
        <HealthShares byHealth={tables.byHealth} />
      </Tile>
      <Tile
        label="Objectives"
        value={missed === 0 ? 'None missed' : `${formatCount(missed)} missed`}
        tone={missed > 0 ? 'warn' : undefined}
      >
        {missed > 0 ? (
          <ListLink filter={{ missesObjective: 'true' }}>Show the overdue tables</ListLink>
        ) : (
          <span>No table has overdue work</span>
        )}
        {tables.paused > 0 && (
          <ListLink filter={{ paused: 'true' }}>{formatCount(tables.paused)} paused</ListLink>
        )}
      </Tile>
      <Tile
        label={`Jobs, last ${period}`}
        value={ended === 0 ? 'None ended' : `${Math.floor((jobs.succeeded / ended) * 100)}% succeeded`}
        tone={jobs.failed > 0 ? 'warn' : undefined}
      >
        <span className="shares">
          <Link to="/jobs?state=succeeded">{formatCount(jobs.succeeded)} succeeded</Link>
          <Link to="/jobs?state=failed">{formatCount(jobs.failed)} failed</Link>
          {jobs.running > 0 && <Link to="/jobs?state=running">{formatCount(jobs.running)} running</Link>}
          {jobs.queued > 0 && <Link to="/jobs?state=queued">{formatCount(jobs.queued)} queued</Link>}
        </span>
        {jobs.medianMs !== null && jobs.p95Ms !== null && (
          <span>
            Median {formatDuration(jobs.medianMs)}, p95 {formatDuration(jobs.p95Ms)}
          </span>
        )}
      </Tile>
      <Tile label={`Reclaimed, last ${period}`} value={formatBytes(reclaimedBytes)}>
        <span>Old files that cleaning deleted</span>
      </Tile>
    </div>
  );
}

function Tile({
  label,
  value,
  tone,
  children,
}: {
  label: string;
  value: string;
  tone?: Tone;
  children: ReactNode;
}) {
  return (
    <div className="card tile" role="group" aria-label={label}>
      <span>{label}</span>
      <strong className={tone}>{value}</strong>
      {children}
    </div>
  );
}

function HealthShares({ byHealth }: Pick<Overview['tables'], 'byHealth'>) {
  const present = HEALTHS.filter((health) => byHealth[health] > 0).reverse();
  return (
    <>
      <span className="bar health" aria-hidden>
        {present.map((health) => (
          <span key={health} className={HEALTH[health].tone} style={{ flexGrow: byHealth[health] }} />
        ))}
      </span>
      <span className="shares">
        {present.map((health) => (
          <ListLink key={health} filter={{ health }}>
            {' '}
            <span className={`dot ${HEALTH[health].tone}`} /> {formatCount(byHealth[health])} {health}
          </ListLink>
        ))}
      </span>
    </>
  );
}

/** A link that filters the list of tables and scrolls to it. */
function ListLink({ filter, children }: { filter: TableFilter; children: ReactNode }) {
  const query = new URLSearchParams({ ...filter, hours: usePeriod().hours });
  return (
    <Link to={`?${query}`} onClick={() => document.getElementById(TABLE_LIST_ID)?.scrollIntoView()}>
      {children}
    </Link>
  );
}
