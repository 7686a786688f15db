import type { Table } from '@laketender/contracts/tables';
import type { Savepoint } from '@laketender/contracts/timeline';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useCanOperate, useMayAskFor } from '../api/caller.ts';
import { useSavepoints } from '../api/table-contents.ts';
import { Empty } from '../components/feedback.tsx';
import { Time } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { formatCount, formatInstant } from '../format.ts';

const COLUMNS: Column<Savepoint>[] = [
  {
    title: 'Commit',
    cell: ({ instant }) => (
      <>
        {formatInstant(instant)}
        <small className="mono">{instant}</small>
      </>
    ),
  },
  { title: 'Comment', cell: ({ comment }) => <bdi className="prose">{comment || '–'}</bdi> },
  {
    title: 'Created',
    cell: ({ createdAt, createdBy }) => (
      <>
        <Time iso={createdAt} />
        {createdBy && (
          <small>
            by <bdi>{createdBy}</bdi>
          </small>
        )}
      </>
    ),
  },
  { title: 'Files', numeric: true, cell: ({ files }) => formatCount(files) },
];

export function Savepoints({ table }: { table: Table }): ReactNode {
  const run = `/tables/${table.id}/run?service=`;
  const actions: Column<Savepoint> = {
    title: 'Actions',
    numeric: true,
    cell: ({ instant }) => (
      <span className="actions">
        <Link to={`${run}restore&savepoint=${instant}`}>Restore…</Link>
        <Link to={`${run}savepoint-deletion&instant=${instant}`}>Delete…</Link>
      </span>
    ),
  };
  const mayRestore = useMayAskFor({ service: 'restore', savepoint: '' });
  return (
    <>
      <PagedGrid
        label="Savepoints"
        listing={useSavepoints(table)}
        columns={mayRestore ? [...COLUMNS, actions] : COLUMNS}
        keyOf={({ instant }) => instant}
        empty={
          <Empty title="This table has no savepoint">
            <p>
              A savepoint keeps a write's files from every cleaner, so that the table can be restored to it.
            </p>
          </Empty>
        }
      />
      {useCanOperate() && (
        <div className="row">
          <Link to={`${run}savepoint`} className="button">
            Create a savepoint…
          </Link>
        </div>
      )}
    </>
  );
}
