import type { Projection, Suggestion } from '@laketender/contracts/derived';
import { Plus } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { useCanOperate } from '../api/caller.ts';
import { useProjections, useSuggestedProjections } from '../api/derived.ts';
import { Empty } from '../components/feedback.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { Section } from '../components/section.tsx';
import { PageHeading } from '../components/shell.tsx';
import { formatCount, formatDuration } from '../format.ts';
import { ProjectionForm } from './forms.tsx';
import { columnsOf, describeHitRate } from './labels.tsx';

const COLUMNS = columnsOf<Projection>('projection', 'Projection', [
  { title: 'Hits', numeric: true, cell: ({ hits }) => formatCount(hits) },
  { title: 'Hit rate', numeric: true, cell: describeHitRate },
  { title: 'Time saved', numeric: true, cell: ({ savedMs }) => formatDuration(savedMs) },
]);

export function ProjectionsPage(): ReactNode {
  const [draft, setDraft] = useState<Partial<Projection>>();
  const canOperate = useCanOperate();
  return (
    <>
      <PageHeading
        title="Projections"
        subtitle="Aggregates that are kept up to date, and that answer queries in place of their tables."
        actions={
          canOperate && (
            <button className="button primary" onClick={() => setDraft({})}>
              <Plus size={16} /> New projection
            </button>
          )
        }
      />
      <PagedGrid
        label="Projections"
        listing={useProjections()}
        columns={COLUMNS}
        keyOf={({ id }) => id}
        empty={<Empty title="There are no projections" />}
      />
      {canOperate && <Suggestions onChoose={(sql) => setDraft({ sql })} />}
      {draft && <ProjectionForm given={draft} onClose={() => setDraft(undefined)} />}
    </>
  );
}

function Suggestions({ onChoose }: { onChoose: (sql: string) => void }) {
  const columns: Column<Suggestion>[] = [
    { title: 'SQL', cell: ({ sql }) => <bdi className="mono suggested">{sql}</bdi> },
    { title: 'Queries', numeric: true, cell: ({ runs }) => formatCount(runs) },
    { title: 'Mean time', numeric: true, cell: ({ meanMs }) => formatDuration(meanMs) },
    {
      title: 'Action',
      cell: ({ sql }) => (
        <button className="button" onClick={() => onChoose(sql)}>
          Create…
        </button>
      ),
    },
  ];
  return (
    <Section title="Suggestions">
      <PagedGrid
        label="Suggestions"
        listing={useSuggestedProjections()}
        columns={columns}
        keyOf={({ id }) => id}
        empty={
          <p className="muted">
            An aggregate query shows here once it has run three times, and takes over half a second.
          </p>
        }
      />
    </Section>
  );
}
