import type { Table } from '@laketender/contracts';
import { Plus } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { Link, useSearchParams } from 'react-router';
import { useCanOperate } from '../api/caller.ts';
import { useTables } from '../api/tables.ts';
import { Empty } from '../components/feedback.tsx';
import { LogShare } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { PageHeading } from '../components/shell.tsx';
import { formatBytes, formatCount } from '../format.ts';
import { lockOf, StatusBadge, typeOf } from './labels.tsx';

const COLUMNS: Column<Table>[] = [
  {
    title: 'Table',
    cell: (table) => (
      <>
        <Link to={`/tables/${table.id}`} className="name">
          <bdi>{table.name}</bdi>
        </Link>
        <small>
          {typeOf(table)} · version {table.observation.tableVersion}
        </small>
      </>
    ),
  },
  { title: 'Status', cell: (table) => <StatusBadge table={table} /> },
  {
    title: 'Profile',
    cell: ({ profile, lock }) => (
      <>
        {profile}
        <small>{lockOf(lock)}</small>
      </>
    ),
  },
  { title: 'File groups', numeric: true, cell: ({ observation }) => formatCount(observation.fileGroups) },
  {
    title: 'Size',
    numeric: true,
    cell: ({ observation }) => formatBytes(observation.baseBytes + observation.logBytes),
  },
  { title: 'Log files', numeric: true, cell: ({ observation }) => formatCount(observation.logFiles) },
  { title: 'Bytes in logs', numeric: true, cell: ({ observation }) => <LogShare {...observation} /> },
];

export function TablesPage(): ReactNode {
  const [params, setParams] = useSearchParams();
  // The address follows a moment behind, which is too late for a text field.
  const [search, setSearch] = useState(params.get('search') ?? '');
  const tables = useTables(search);
  const canOperate = useCanOperate();
  const searchFor = (text: string) => {
    setSearch(text);
    setParams(text ? { search: text } : {}, { replace: true });
  };

  return (
    <>
      <PageHeading
        title="Tables"
        subtitle="The Hudi tables that Laketender watches, and the logs that wait in each."
        actions={
          <>
            <input
              type="search"
              aria-label="Search by name"
              placeholder="Search by name"
              maxLength={200}
              value={search}
              onChange={(event) => searchFor(event.target.value)}
            />
            {canOperate && (
              <Link to="/tables/new" className="button primary">
                <Plus size={16} /> Register a table
              </Link>
            )}
          </>
        }
      />
      <PagedGrid
        label="Tables"
        listing={tables}
        columns={COLUMNS}
        keyOf={(table) => table.id}
        empty={search ? <Empty title="No table has that in its name" /> : <NoTablesYet />}
      />
    </>
  );
}

function NoTablesYet() {
  return (
    <Empty title="No tables yet">
      <p>
        Register the folder of a Hudi table to see its timeline and its backlog. Nothing is written until its
        lock is declared. To try Laketender on sample tables, run <code>laketender up --demo</code>.
      </p>
    </Empty>
  );
}
