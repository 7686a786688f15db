import './pools.css';
import type { Pool, Worker } from '@laketender/contracts/pools';
import type { ReactNode } from 'react';
import { useCanOperateFleet } from '../api/caller.ts';
import { useChange } from '../api/change.ts';
import { setDraining } from '../api/pools.ts';
import { Confirm } from '../components/dialog.tsx';
import { Badge, Failure } from '../components/feedback.tsx';
import { RelativeTime } from '../components/figures.tsx';
import { LongGrid, type Column } from '../components/grid.tsx';
import { formatBytes, formatCount } from '../format.ts';

const COLUMNS: Column<Worker>[] = [
  {
    title: 'Worker',
    cell: ({ host, pid, engine }) => (
      <>
        <bdi className="name">{host}</bdi>
        <small>
          process {pid}, engine {engine}
        </small>
      </>
    ),
  },
  {
    title: 'State',
    cell: ({ draining, running }) => (
      <Badge tone={draining ? 'warn' : 'good'}>
        {!draining ? 'takes jobs' : running > 0 ? 'draining' : 'drained'}
      </Badge>
    ),
  },
  {
    title: 'Jobs',
    cell: ({ running, concurrency }) => (
      <Gauge share={running / concurrency} text={`${running} of ${concurrency}`} />
    ),
  },
  { title: 'Query slots', numeric: true, cell: ({ querySlots }) => querySlots },
  { title: 'Load per core', cell: ({ load }) => <Gauge share={load} text={load.toFixed(2)} /> },
  { title: 'Free memory', numeric: true, cell: ({ freeMemoryBytes }) => formatBytes(freeMemoryBytes) },
  { title: 'Last seen', cell: ({ seenAt }) => <RelativeTime iso={seenAt} /> },
];

export function Workers({ pool }: { pool: Pool }): ReactNode {
  const actions: Column<Worker> = {
    title: 'Actions',
    cell: (worker) => <Drain worker={worker} pool={pool} />,
  };
  return (
    <LongGrid
      label={`Workers of ${pool.name}`}
      columns={useCanOperateFleet() ? [...COLUMNS, actions] : COLUMNS}
      items={pool.workers}
      keyOf={({ id }) => id}
    />
  );
}

function Gauge({ share, text }: { share: number; text: string }) {
  return (
    <span className="worker-gauge">
      <span className="bar" aria-hidden>
        <span className={share > 1 ? 'warn' : 'info'} style={{ width: `${Math.min(share, 1) * 100}%` }} />
      </span>
      {text}
    </span>
  );
}

function Drain({ worker, pool }: { worker: Worker; pool: Pool }) {
  const change = useChange((draining: boolean) => setDraining(worker.id, draining));
  if (worker.draining) {
    return (
      <>
        <button className="link" disabled={change.isPending} onClick={() => change.mutate(false)}>
          Take jobs again
        </button>
        <Failure error={change.error} />
      </>
    );
  }
  const isLast = pool.workers.every(({ id, draining }) => draining || id === worker.id);
  return (
    <Confirm
      label="Drain…"
      className="link"
      title="Drain this worker?"
      action="Drain the worker"
      onConfirm={() => change.mutateAsync(true)}
    >
      Process {worker.pid} on <bdi>{worker.host}</bdi>{' '}
      {worker.running > 0 && `finishes its ${formatCount(worker.running, 'job')}, and `}takes no more jobs.
      {isLast && ` No other worker takes the jobs of the pool ${pool.name}, so they will wait.`}
    </Confirm>
  );
}
