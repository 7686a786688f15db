import type { FileTotals } from '@laketender/contracts/plans';
import type { NativeReceipt, PlanReceipt, Skipping, SparkReceipt } from '@laketender/contracts/receipts';
import type { ReactNode } from 'react';
import { Comparison } from '../components/comparison.tsx';
import { Notice } from '../components/feedback.tsx';
import { Figure, Partition } from '../components/figures.tsx';
import { LongGrid, type Column } from '../components/grid.tsx';
import { formatBytes, formatCount, formatTotals } from '../format.ts';
import { DroppedPartitions, InstantFigure, UndoneInstants } from './plan-parts.tsx';

type Of<S> = Extract<NativeReceipt, { service: S }>;

const PARTITION: Column<{ partition: string }> = {
  title: 'Partition',
  cell: ({ partition }) => <Partition path={partition} />,
};
const ROWS: Column<{ rows: number }> = {
  title: 'Rows',
  numeric: true,
  cell: ({ rows }) => formatCount(rows),
};
const CHANGE: Column<{ before: FileTotals; after: FileTotals }>[] = [
  { title: 'Files', numeric: true, cell: ({ before, after }) => `${before.files} → ${after.files}` },
  {
    title: 'Size',
    numeric: true,
    cell: ({ before, after }) => `${formatBytes(before.bytes)} → ${formatBytes(after.bytes)}`,
  },
];
const FILE_GROUPS: Column<Of<'compaction'>['fileGroups'][number]>[] = [
  PARTITION,
  { title: 'File group', cell: ({ fileId }) => <span className="mono">{fileId}</span> },
  ...CHANGE,
  { title: 'Inserts', numeric: true, cell: ({ inserts }) => formatCount(inserts) },
  { title: 'Updates', numeric: true, cell: ({ updates }) => formatCount(updates) },
  { title: 'Deletes', numeric: true, cell: ({ deletes }) => formatCount(deletes) },
  { title: 'Returning keys', numeric: true, cell: ({ returningKeys = 0 }) => formatCount(returningKeys) },
  ROWS,
];

/** Shows the part of a plan's receipt that is specific to its service. */
export function ReceiptDetails({ plan }: { plan: PlanReceipt }): ReactNode {
  if (plan.engine === 'spark') return <SparkDetails plan={plan} />;
  switch (plan.service) {
    case 'compaction':
      return (
        <LongGrid
          label={`File groups of ${plan.instant}`}
          columns={FILE_GROUPS}
          items={plan.fileGroups}
          keyOf={({ partition, fileId }) => `${partition}/${fileId}`}
        />
      );
    case 'clustering':
      return <ClusteringDetails plan={plan} />;
    case 'expiry':
      return <DroppedPartitions partitions={plan.partitions} />;
    case 'restore':
      return <UndoneInstants instants={plan.undone} />;
    case 'repair':
      return <RepairDetails plan={plan} />;
    default:
      return <dl className="card figures quiet">{figuresOf(plan)}</dl>;
  }
}

function figuresOf(plan: Of<'cleaning' | 'archival' | 'metadata' | 'rollback' | 'savepoint'>): ReactNode {
  switch (plan.service) {
    case 'cleaning':
      return (
        <>
          <Figure
            label="Deleted"
            value={formatTotals(plan.before)}
            note={`in ${formatCount(plan.partitions, 'partition')}`}
          />
          <InstantFigure label="Time travel works from" time={plan.oldestReadable} />
          <Figure label="Policy" value={<span className="mono">{plan.policy}</span>} />
        </>
      );
    case 'archival':
    case 'metadata':
      return (
        <>
          <Figure
            label="Before"
            value={formatTotals(plan.before)}
            note={plan.instants && formatCount(plan.instants, 'instant')}
          />
          <Figure label="After" value={formatTotals(plan.after)} />
          {plan.first && <InstantFigure label="From" time={plan.first} />}
          {plan.last && <InstantFigure label="To" time={plan.last} />}
        </>
      );
    case 'rollback':
      return (
        <>
          <InstantFigure label={`Rolled back the ${plan.rolledBack.action}`} time={plan.rolledBack.time} />
          <Figure
            label="Deleted"
            value={formatTotals(plan.before)}
            note={plan.planKept && 'Its plan is kept, to be run again'}
          />
          <Figure label="Logs with rollback blocks" value={formatCount(plan.after.files)} />
        </>
      );
    case 'savepoint':
      return <InstantFigure label={`Savepoint ${plan.change}`} time={plan.instant} />;
  }
}

function ClusteringDetails({ plan }: { plan: Of<'clustering'> }) {
  const order = plan.layout === 'zorder' ? 'In Z-order' : 'Sorted';
  return (
    <>
      <p className="muted">
        {plan.sortBy.length === 0 ? (
          'Merged without sorting. Name columns to sort by, and filters on them can skip files.'
        ) : (
          <>
            {order} by <bdi>{plan.sortBy.join(', ')}</bdi>. Each figure is the share of the rewritten rows
            that a filter on one value skips.
          </>
        )}
      </p>
      {plan.skipping.length > 0 && plan.groups.every(({ baseFiles }) => baseFiles.length === 1) && (
        <Notice tone="neutral">
          Each group became a single file, so a filter can skip only its row groups. A smaller target size
          gives files to skip.
        </Notice>
      )}
      {plan.skipping.length > 0 && (
        <div className="comparisons">
          {plan.skipping.map((skipping) => (
            <SkippingShare key={skipping.column} skipping={skipping} />
          ))}
        </div>
      )}
      <LongGrid
        label={`Groups of ${plan.instant}`}
        columns={[PARTITION, ...CHANGE, ROWS]}
        items={plan.groups}
        keyOf={({ replacedFileIds }) => replacedFileIds.join()}
      />
    </>
  );
}

function RepairDetails({ plan: { rule, actions, keptIn } }: { plan: Of<'repair'> }) {
  return (
    <>
      <LongGrid
        label={`Repairs for ${rule}`}
        columns={[{ title: `Done for ${rule}`, cell: (action) => <bdi className="prose">{action}</bdi> }]}
        items={actions}
        keyOf={String}
      />
      {keptIn && (
        <Notice tone="neutral">
          A copy of each removed file is in <span className="mono">{keptIn}</span>. Delete that folder once
          you trust the repair.
        </Notice>
      )}
    </>
  );
}

function SkippingShare({ skipping: { column, before, after, afterByRowGroup } }: { skipping: Skipping }) {
  return (
    <Comparison
      label={`What a filter on ${column} skips`}
      title={
        <>
          What a filter on <bdi className="mono">{column}</bdi> skips
        </>
      }
      bars={[
        ['Before', before],
        ['After', after],
        ['With row groups', afterByRowGroup],
      ]}
      scale={1}
      format={(share) => `${Math.round(share * 100)}%`}
    />
  );
}

function SparkDetails({ plan: { spark, verification, removedInstants } }: { plan: SparkReceipt }) {
  return (
    <dl className="card figures quiet">
      <Figure label={`Spark ${spark.version}`} value={spark.applicationId} note={`on ${spark.master}`} />
      <Figure label="Hudi" value={spark.bundle} />
      <Figure
        label="Verified"
        value={`by ${verification.method}, ${verification.when.replace('-', ' the ')}`}
        note={verification.limitedBy}
      />
      {removedInstants && (
        <Figure label="Taken off the timeline" value={formatCount(removedInstants.length, 'instant')} />
      )}
    </dl>
  );
}
