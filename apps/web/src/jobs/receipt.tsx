import type { JobReceipt, PlanReceipt } from '@laketender/contracts';
import { useState, type ReactNode } from 'react';
import { Badge } from '../components/feedback.tsx';
import { Figure, Partition } from '../components/figures.tsx';
import { Grid, ShowMore, type Column } from '../components/grid.tsx';
import { formatBytes, formatCount, formatDuration } from '../format.ts';

const GROUPS_AT_A_TIME = 50;

const COLUMNS: Column<PlanReceipt['fileGroups'][number]>[] = [
  { title: 'Partition', cell: ({ partition }) => <Partition path={partition} /> },
  { title: 'File group', cell: ({ fileId }) => <span className="mono">{fileId}</span> },
  { title: 'Files', numeric: true, cell: ({ before, after }) => `${before.files} → ${after.files}` },
  {
    title: 'Size',
    numeric: true,
    cell: ({ before, after }) => `${formatBytes(before.bytes)} → ${formatBytes(after.bytes)}`,
  },
  { title: 'Inserts', numeric: true, cell: ({ inserts }) => formatCount(inserts) },
  { title: 'Updates', numeric: true, cell: ({ updates }) => formatCount(updates) },
  { title: 'Deletes', numeric: true, cell: ({ deletes }) => formatCount(deletes) },
  { title: 'Rows', numeric: true, cell: ({ rows }) => formatCount(rows) },
];

export function Receipt({ receipt }: { receipt: JobReceipt }): ReactNode {
  const { before, after, rows, wallMs, cpuMs, engine, plans } = receipt;
  return (
    <section className="stack" aria-label="Receipt">
      <h2>Receipt</h2>
      <div className="comparisons">
        <Comparison
          title="Files that a query reads"
          before={before.files}
          after={after.files}
          format={formatCount}
        />
        <Comparison
          title="Size of those files"
          before={before.bytes}
          after={after.bytes}
          format={formatBytes}
        />
      </div>
      <dl className="card figures">
        <Figure
          label="Rows verified"
          value={formatCount(rows)}
          note="read back and compared with the merged input"
        />
        <Figure label="Time" value={formatDuration(wallMs)} note={`${formatDuration(cpuMs)} of CPU`} />
        <Figure label="Engine" value={engine} />
      </dl>
      {plans.map((plan) => (
        <Plan key={plan.instant} plan={plan} />
      ))}
    </section>
  );
}

interface ComparisonProps {
  title: string;
  before: number;
  after: number;
  format: (value: number) => string;
}

function Comparison({ title, before, after, format }: ComparisonProps) {
  const change = before > 0 ? Math.round((after / before - 1) * 100) : 0;
  const bar = (label: string, value: number) => (
    <div className="measure">
      <span className="muted">{label}</span>
      <span className="bar" aria-hidden>
        <span
          className={label.toLowerCase()}
          style={{ width: `${(value / Math.max(before, after, 1)) * 100}%` }}
        />
      </span>
      <strong>{format(value)}</strong>
    </div>
  );
  return (
    <div className="card comparison" role="group" aria-label={title}>
      <div className="row spread">
        <h3>{title}</h3>
        {change !== 0 && (
          <Badge
            tone={change < 0 ? 'good' : 'neutral'}
          >{`${change < 0 ? '−' : '+'}${Math.abs(change)}%`}</Badge>
        )}
      </div>
      {bar('Before', before)}
      {bar('After', after)}
    </div>
  );
}

function Plan({ plan }: { plan: PlanReceipt }) {
  const [shown, setShown] = useState(GROUPS_AT_A_TIME);
  return (
    <>
      <div className="row plan-heading">
        <h3>
          Instant <span className="mono">{plan.instant}</span>
        </h3>
        <Badge>planned by {plan.plannedBy === 'writer' ? 'the writer' : 'Laketender'}</Badge>
        {plan.rolledBackAttempt && <Badge tone="warn">an earlier attempt was rolled back</Badge>}
        <small className="muted">
          Checksum <span className="mono">{plan.checksum}</span>
        </small>
      </div>
      <Grid
        label={`File groups of ${plan.instant}`}
        columns={COLUMNS}
        items={plan.fileGroups.slice(0, shown)}
        keyOf={({ partition, fileId }) => `${partition}/${fileId}`}
        footer={
          shown < plan.fileGroups.length && <ShowMore onClick={() => setShown(shown + GROUPS_AT_A_TIME)} />
        }
      />
    </>
  );
}
