import type { Upcoming } from '@laketender/contracts/decisions';
import type { Pool } from '@laketender/contracts/pools';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { usePools, useUpcoming } from '../api/pools.ts';
import { Choice } from '../components/choice.tsx';
import { Badge, Empty, Loaded, Notice } from '../components/feedback.tsx';
import { Figure } from '../components/figures.tsx';
import { LongGrid, type Column } from '../components/grid.tsx';
import { PageHeading } from '../components/shell.tsx';
import { useUrlFilters } from '../components/url-filters.ts';
import { formatCount, formatDuration } from '../format.ts';
import { SERVICES } from '../jobs/services.ts';
import { Workers } from './workers.tsx';

export function PoolsPage(): ReactNode {
  const pools = usePools();
  return (
    <>
      <PageHeading title="Pools and workers" subtitle="A table's jobs run on the workers of its pool." />
      <Loaded query={pools}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty title="No pools yet">
              <p>A pool appears when a worker joins it, or a table is given to it.</p>
            </Empty>
          ) : (
            <>
              {items.map((pool) => (
                <PoolView key={pool.name} pool={pool} now={pools.dataUpdatedAt} />
              ))}
              <RunsNext pools={items} />
            </>
          )
        }
      </Loaded>
    </>
  );
}

function PoolView({ pool, now }: { pool: Pool; now: number }) {
  const { name, tables, slots, running, queued, inLine, oldestQueuedAt, meanWaitMs, workers } = pool;
  const isServed = workers.some(({ draining }) => !draining);
  const waiting = queued + inLine;
  return (
    <section className="stack" aria-label={`Pool ${name}`}>
      <div className="row plan-heading">
        <h2>{name}</h2>
        {!isServed ? (
          <Badge tone={waiting > 0 ? 'bad' : 'warn'}>takes no jobs</Badge>
        ) : running >= slots && waiting > 0 ? (
          <Badge tone="warn">full</Badge>
        ) : (
          <Badge tone="good">{running > 0 ? 'working' : 'idle'}</Badge>
        )}
        <Link to={`/?pool=${name}`}>{formatCount(tables, 'table')}</Link>
      </div>
      {!isServed && (
        <Notice tone={waiting > 0 ? 'bad' : 'warn'}>
          {workers.length > 0 ? 'Every worker is draining' : 'The pool has no worker'}, so its jobs wait.
          Start one with <code>laketender worker --pool {name}</code>.
        </Notice>
      )}
      <dl className="card figures">
        <Figure label="Running" value={formatCount(running)} note={`with ${formatCount(slots, 'slot')}`} />
        <Figure label="Queued" value={formatCount(queued)} note="jobs that wait for a worker" />
        <Figure label="Waiting" value={formatCount(inLine)} note="tables with due work and no job" />
        <Figure
          label="Longest wait"
          value={oldestQueuedAt ? formatDuration(Math.max(0, now - Date.parse(oldestQueuedAt))) : '–'}
          note="of the jobs queued now"
        />
        <Figure
          label="Mean wait"
          value={meanWaitMs === null ? '–' : formatDuration(meanWaitMs)}
          note="in the last hour"
        />
      </dl>
      {workers.length > 0 && <Workers pool={pool} />}
    </section>
  );
}

const SERVICE_WORDS: Record<string, { name: string } | undefined> = SERVICES;

const UPCOMING_COLUMNS: Column<Upcoming>[] = [
  {
    title: 'Table',
    cell: ({ table }) => (
      <Link to={`/tables/${table.id}`} className="name">
        <bdi>{table.name}</bdi>
      </Link>
    ),
  },
  { title: 'Service', cell: ({ service }) => SERVICE_WORDS[service]?.name ?? service },
  { title: 'Pool', cell: ({ pool }) => pool },
  { title: 'Why', cell: ({ reason }) => <span className="prose">{reason}</span> },
];

function RunsNext({ pools }: { pools: Pool[] }) {
  const [{ pool }, setFilter] = useUrlFilters(['pool']);
  const upcoming = useUpcoming(pool);
  return (
    <section className="stack">
      <div className="row spread plan-heading">
        <div>
          <h2>Runs next</h2>
          <p className="muted">The first 100 tables with due work, in the order in which they get a slot.</p>
        </div>
        <Choice
          label="Filter by pool"
          value={pool}
          options={{ '': 'Every pool', ...Object.fromEntries(pools.map(({ name }) => [name, name])) }}
          onChange={(name) => setFilter('pool', name)}
        />
      </div>
      <Loaded query={upcoming}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty title="Nothing is waiting">
              <p>Work appears here when it falls due and its pool has no free slot.</p>
            </Empty>
          ) : (
            <LongGrid
              label="Runs next"
              columns={UPCOMING_COLUMNS}
              items={items}
              keyOf={({ table }) => table.id}
            />
          )
        }
      </Loaded>
    </section>
  );
}
