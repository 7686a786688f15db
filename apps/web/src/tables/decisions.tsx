import type { Decision, Measure, PastDecision } from '@laketender/contracts/decisions';
import type { Table } from '@laketender/contracts/tables';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useCanOperate } from '../api/caller.ts';
import { useDecisions, usePastDecisions } from '../api/decisions.ts';
import { Badge, Empty, Loaded, type Tone } from '../components/feedback.tsx';
import { RelativeTime, Time } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { Section } from '../components/section.tsx';
import { formatBytes, formatCount, formatDuration, formatTotals, formatSpan } from '../format.ts';
import { SERVICES } from '../jobs/services.ts';

const STATES: Record<Decision['state'], { tone: Tone; label: string }> = {
  running: { tone: 'info', label: 'Running' },
  due: { tone: 'info', label: 'Due' },
  waiting: { tone: 'warn', label: 'Waiting' },
  'not-needed': { tone: 'good', label: 'Not needed' },
  off: { tone: 'neutral', label: 'Off' },
};

const UNITS: Record<Measure['unit'], (value: number) => string> = {
  count: formatCount,
  bytes: formatBytes,
  minutes: (minutes) => (minutes < 1 ? '0 minutes' : formatSpan(minutes * 60_000)),
  percent: (percent) => `${Math.round(percent)}%`,
};

const PAST_COLUMNS: Column<PastDecision>[] = [
  { title: 'Decided', cell: ({ decidedAt }) => <Time iso={decidedAt} /> },
  { title: 'Service', cell: ({ service }) => SERVICES[service].name },
  { title: 'State', cell: ({ state }) => <StateBadge state={state} /> },
  { title: 'Reason', cell: ({ reason }) => <span className="prose">{reason}</span> },
];

export function Decisions({ table }: { table: Table }): ReactNode {
  return (
    <>
      <Loaded query={useDecisions(table)}>
        {(decisions) => (
          <ul className="card decisions" aria-label="Decisions">
            {decisions.map((decision) => (
              <DecisionRow key={decision.service} table={table} decision={decision} />
            ))}
          </ul>
        )}
      </Loaded>
      <Section title="Earlier decisions">
        <PagedGrid
          label="Earlier decisions"
          listing={usePastDecisions(table)}
          columns={PAST_COLUMNS}
          keyOf={({ id }) => id}
          empty={<Empty title="No decision has changed yet" />}
        />
      </Section>
    </>
  );
}

function DecisionRow({ table, decision }: { table: Table; decision: Decision }) {
  const { service, state, reason, next, nextAt, measures, estimate, dueSince, missesObjective } = decision;
  const { name } = SERVICES[service];
  const applies = service !== 'compaction' || table.observation.type === 'MERGE_ON_READ';
  return (
    <li>
      <div className="service">
        <h2>{name}</h2>
        <StateBadge state={state} /> {missesObjective && <Badge tone="bad">Objective missed</Badge>}
      </div>
      <div className="why">
        <p>{reason}</p>
        {dueSince && (
          <small>
            Needed since <Time iso={dueSince} />.
          </small>
        )}
        {next && (
          <small>
            Next: {next}{' '}
            {nextAt && (
              <>
                (<RelativeTime iso={nextAt} />)
              </>
            )}
          </small>
        )}
        {estimate && (
          <small>
            Estimate: {formatTotals(estimate)}, about {formatDuration(estimate.ms)}.
          </small>
        )}
      </div>
      <div className="gauges">
        {measures.map((measure) => (
          <Gauge key={measure.name} {...measure} />
        ))}
      </div>
      {useCanOperate() && applies && (
        <Link
          className="button"
          to={`/tables/${table.id}/run?service=${service}`}
          aria-label={`Run now: ${name}`}
        >
          Run now…
        </Link>
      )}
    </li>
  );
}

function StateBadge({ state }: Pick<Decision, 'state'>) {
  return <Badge tone={STATES[state].tone}>{STATES[state].label}</Badge>;
}

/** Shows a measured value, and how near it is to the threshold at which the service is due. */
function Gauge({ name, unit, value, limit }: Measure) {
  return (
    <div>
      <small className="row spread">
        <span className="muted">{name}</span>
        <span>
          {UNITS[unit](value)}
          {limit !== null && <span className="muted"> / {UNITS[unit](limit)}</span>}
        </span>
      </small>
      {limit !== null && limit > 0 && (
        <span className="bar" aria-hidden>
          <span
            className={value >= limit ? 'log' : 'after'}
            style={{ width: `${Math.min(value / limit, 1) * 100}%` }}
          />
        </span>
      )}
    </div>
  );
}
