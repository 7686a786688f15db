import type { Ingestion } from '@laketender/contracts/ingestions';
import { Plus } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { Link } from 'react-router';
import { useCanOperate } from '../api/caller.ts';
import { useIngestions } from '../api/ingestions.ts';
import { Badge, Empty } from '../components/feedback.tsx';
import { RelativeTime } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { PageHeading } from '../components/shell.tsx';
import { formatCount } from '../format.ts';
import { IngestionForm } from './ingestion-form.tsx';
import { describeLag, describeSource, IngestionState } from './labels.tsx';

const COLUMNS: Column<Ingestion>[] = [
  {
    title: 'Ingestion',
    cell: ({ id, name, source }) => (
      <>
        <Link to={`/ingestions/${id}`} className="name">
          <bdi>{name}</bdi>
        </Link>
        <small>
          <bdi>{describeSource(source)}</bdi>
        </small>
      </>
    ),
  },
  {
    title: 'Table',
    cell: ({ table }) => (
      <Link to={`/tables/${table.id}`}>
        <bdi>{table.name}</bdi>
      </Link>
    ),
  },
  {
    title: 'State',
    cell: ({ state, lastError, warning, deadLetters }) => (
      <span className="prose">
        <IngestionState state={state} />{' '}
        {deadLetters > 0 && <Badge tone="warn">{formatCount(deadLetters, 'dead letter')}</Badge>}
        <small>{state === 'failing' ? lastError?.message : warning}</small>
      </span>
    ),
  },
  { title: 'Lag', numeric: true, cell: describeLag },
  { title: 'Records a second', numeric: true, cell: ({ recordsPerSecond }) => formatCount(recordsPerSecond) },
  {
    title: 'Last commit',
    cell: ({ lastCommit }) => (lastCommit ? <RelativeTime iso={lastCommit.at} /> : 'None yet'),
  },
];

export function IngestionsPage(): ReactNode {
  const [isAdding, setAdding] = useState(false);
  return (
    <>
      <PageHeading
        title="Ingestions"
        subtitle="Topics and database tables that flow into Hudi tables, each record exactly once."
        actions={
          useCanOperate() && (
            <button className="button primary" onClick={() => setAdding(true)}>
              <Plus size={16} /> New ingestion
            </button>
          )
        }
      />
      <PagedGrid
        label="Ingestions"
        listing={useIngestions()}
        columns={COLUMNS}
        keyOf={({ id }) => id}
        empty={<Empty title="There are no ingestions" />}
      />
      {isAdding && <IngestionForm onClose={() => setAdding(false)} />}
    </>
  );
}
