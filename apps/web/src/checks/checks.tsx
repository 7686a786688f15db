import type { Check, CheckRun } from '@laketender/contracts/checks';
import type { Table } from '@laketender/contracts/tables';
import { useState, type ReactNode } from 'react';
import { useCanOperate } from '../api/caller.ts';
import { useChange } from '../api/change.ts';
import { deleteCheck, runCheck, useCheckRuns, useChecks } from '../api/checks.ts';
import { Confirm, Dialog } from '../components/dialog.tsx';
import { Badge, Empty, Failure } from '../components/feedback.tsx';
import { RelativeTime, Time } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { CheckForm, KINDS } from './check-form.tsx';

const TONES = { passed: 'good', failed: 'bad', error: 'warn' } as const;

const resultOf = ({ state, summary, detail }: CheckRun) => (
  <span className="prose">
    <Badge tone={TONES[state]}>{state}</Badge> <bdi>{summary}</bdi>
    <small>{detail}</small>
  </span>
);

const RUN_COLUMNS: Column<CheckRun>[] = [
  {
    title: 'When',
    cell: ({ at, trigger }) => (
      <>
        <Time iso={at} />
        <small>by {trigger}</small>
      </>
    ),
  },
  { title: 'Last write', cell: ({ instant }) => <span className="mono">{instant}</span> },
  { title: 'Result', cell: resultOf },
];

export function Checks({ table }: { table: Table }): ReactNode {
  const canOperate = useCanOperate();
  const listing = useChecks(table);
  const [edited, setEdited] = useState<Check | 'new'>();
  const [historyOf, setHistoryOf] = useState<string>();
  const run = useChange((name: string) => runCheck(table, name));
  const remove = useChange((name: string) => deleteCheck(table, name));
  const columns: Column<Check>[] = [
    {
      title: 'Check',
      cell: ({ name, rule, gates }) => (
        <>
          <span className="name">{name}</span>
          <small>
            {KINDS[rule.kind]}
            {gates && ', blocking'}
          </small>
        </>
      ),
    },
    {
      title: 'Runs',
      cell: ({ afterCommits, everyMinutes }) =>
        [afterCommits && 'after commits', everyMinutes && `every ${everyMinutes} min`]
          .filter(Boolean)
          .join(', ') || 'when asked',
    },
    {
      title: 'Last result',
      cell: ({ lastRun }) => (lastRun ? resultOf(lastRun) : <span className="muted">Not run yet</span>),
    },
    { title: 'When', cell: ({ lastRun }) => lastRun && <RelativeTime iso={lastRun.at} /> },
    {
      title: 'Actions',
      numeric: true,
      cell: (check) => (
        <span className="actions">
          <button className="link" onClick={() => setHistoryOf(check.name)}>
            History
          </button>
          {canOperate && (
            <>
              <button className="link" disabled={run.isPending} onClick={() => run.mutate(check.name)}>
                Run now
              </button>
              <button className="link" onClick={() => setEdited(check)}>
                Edit…
              </button>
              <Confirm
                label="Delete…"
                className="link"
                title="Delete this check?"
                action="Delete the check"
                onConfirm={() => remove.mutateAsync(check.name)}
              >
                The history of {check.name} goes with it.
              </Confirm>
            </>
          )}
        </span>
      ),
    },
  ];
  return (
    <>
      <div className="row spread">
        <p className="muted">
          A batch job can ask before it starts:{' '}
          <span className="mono">POST /api/v1/tables/{table.id}/gate</span>
        </p>
        {canOperate && (
          <button className="button" onClick={() => setEdited('new')}>
            New check
          </button>
        )}
      </div>
      <Failure error={run.error} />
      <PagedGrid
        label="Quality checks"
        listing={listing}
        columns={columns}
        keyOf={({ name }) => name}
        empty={<Empty title="This table has no quality checks" />}
      />
      {edited && (
        <CheckForm
          table={table}
          check={edited === 'new' ? undefined : edited}
          others={listing.data ?? []}
          onClose={() => setEdited(undefined)}
        />
      )}
      {historyOf && (
        <Dialog title={`Runs of ${historyOf}`} shape="drawer" onClose={() => setHistoryOf(undefined)}>
          <Runs table={table} name={historyOf} />
        </Dialog>
      )}
    </>
  );
}

function Runs({ table, name }: { table: Table; name: string }) {
  return (
    <PagedGrid
      label="Runs"
      listing={useCheckRuns(table, name)}
      columns={RUN_COLUMNS}
      keyOf={({ id }) => id}
      empty={<Empty title="It has not run yet" />}
    />
  );
}
