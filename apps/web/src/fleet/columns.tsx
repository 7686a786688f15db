import type { Table } from '@laketender/contracts/tables';
import type { ColumnDef } from '@tanstack/react-table';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { Badge } from '../components/feedback.tsx';
import { LogShare, RelativeTime } from '../components/figures.tsx';
import { formatBytes, formatCount } from '../format.ts';
import { StatusBadge, Tags } from '../tables/labels.tsx';

/** The `id` of a sortable column is the value of the API's `sort` parameter. */
export const COLUMNS: ColumnDef<Table>[] = [
  {
    id: 'name',
    header: 'Table',
    accessorFn: ({ name }) => name,
    sortDescFirst: false,
    cell: ({ row: { original: table } }) => (
      <span className="named">
        <Link to={`/tables/${table.id}`} className="name" title={table.path}>
          <bdi>{table.name}</bdi>
        </Link>
        <span className="muted">
          {table.observation.type === 'MERGE_ON_READ' ? 'MOR' : 'COW'} v{table.observation.tableVersion}
        </span>
      </span>
    ),
  },
  {
    id: 'health',
    header: 'Status',
    accessorFn: ({ health }) => health,
    cell: ({ row: { original: table } }) => (
      <>
        <StatusBadge table={table} /> {table.missesObjective && <Badge tone="warn">Objective missed</Badge>}
      </>
    ),
  },
  { id: 'profile', header: 'Profile', cell: ({ row }) => row.original.profile },
  {
    id: 'owner',
    header: 'Owner and tags',
    cell: ({
      row: {
        original: { owner, tags },
      },
    }) => (
      <span className="named">
        {owner && <bdi className="owner">{owner}</bdi>}
        <Tags tags={tags.slice(0, 2)} />
        {tags.length > 2 && <span className="muted">+{tags.length - 2}</span>}
      </span>
    ),
  },
  {
    id: 'size',
    header: 'Size',
    accessorFn: ({ observation }) => observation.baseBytes + observation.logBytes,
    cell: ({ getValue }) => formatBytes(getValue<number>()),
  },
  {
    id: 'backlog',
    header: 'Log backlog',
    accessorFn: ({ observation }) => observation.logBytes,
    cell: ({
      row: {
        original: { observation },
      },
    }) =>
      observation.logBytes === 0 ? (
        <span className="muted">none</span>
      ) : (
        <>
          {formatBytes(observation.logBytes)} <LogShare {...observation} />
        </>
      ),
  },
  {
    id: 'smallFiles',
    header: 'Small files',
    accessorFn: ({ observation }) => observation.smallFiles,
    cell: ({ getValue }) => formatCount(getValue<number>()),
  },
  {
    id: 'lastWrite',
    header: 'Last write',
    accessorFn: ({ observation }) => observation.lastWriteAt,
    cell: ({ row }) => lastWriteOf(row.original),
  },
];

export const NUMERIC_COLUMNS = new Set(['size', 'backlog', 'smallFiles', 'lastWrite']);

function lastWriteOf({ observation: { lastWriteAt } }: Table): ReactNode {
  return lastWriteAt ? <RelativeTime iso={lastWriteAt} /> : <span className="muted">never</span>;
}
