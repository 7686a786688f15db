import type { Plan, Preview } from '@laketender/contracts/plans';
import type { ReactNode } from 'react';
import { LongGrid, type Column } from '../components/grid.tsx';
import { formatBytes, formatCount } from '../format.ts';
import { DroppedPartitions, UndoneInstants } from './plan-parts.tsx';
import { describePlan, totalOf } from './plan-words.ts';

const COLUMNS: Column<Plan>[] = [
  {
    title: 'It would',
    cell: (plan) => (
      <span className="prose">
        {describePlan(plan)}
        {plan.instant !== null && !plan.service.startsWith('savepoint') && (
          <small>as the pending plan {plan.instant}</small>
        )}
      </span>
    ),
  },
  { title: 'Files', numeric: true, cell: ({ files }) => formatCount(files) },
  { title: 'Size', numeric: true, cell: ({ bytes }) => formatBytes(bytes) },
];

/** The plans of a dry run. */
export function PreviewPlans({ preview: { plans } }: { preview: Preview }): ReactNode {
  const paths = plans.flatMap((plan) => ('paths' in plan ? plan.paths : []));
  const { files } = totalOf(plans);
  return (
    <>
      <LongGrid label="Plans" columns={COLUMNS} items={plans} keyOf={(plan) => String(plans.indexOf(plan))} />
      {plans.map((plan, position) => {
        if (plan.engine === 'spark') return null;
        if (plan.service === 'restore') return <UndoneInstants key={position} instants={plan.undone} />;
        return plan.service === 'expiry' && <DroppedPartitions key={position} partitions={plan.partitions} />;
      })}
      {paths.length > 0 && (
        <details className="card paths">
          <summary>
            {paths.length < files ? `The first ${formatCount(paths.length)} of the files` : 'The files'}
          </summary>
          <ul className="mono">
            {paths.map((path) => (
              <li key={path}>
                <bdi>{path}</bdi>
              </li>
            ))}
          </ul>
        </details>
      )}
    </>
  );
}
