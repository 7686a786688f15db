import type { Pipeline } from '@laketender/contracts/derived';
import { Plus } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { useCanOperate } from '../api/caller.ts';
import { usePipelines } from '../api/derived.ts';
import { Empty } from '../components/feedback.tsx';
import { PagedGrid } from '../components/grid.tsx';
import { Section } from '../components/section.tsx';
import { PageHeading } from '../components/shell.tsx';
import { StepForm } from './forms.tsx';
import { columnsOf } from './labels.tsx';
import { Lineage } from './lineage.tsx';

const COLUMNS = columnsOf<Pipeline>('pipeline', 'Step', [
  { title: 'Refreshed', cell: ({ mode }) => (mode === 'full' ? 'in full' : 'incrementally') },
]);

export function PipelinesPage(): ReactNode {
  const [isAdding, setAdding] = useState(false);
  return (
    <>
      <PageHeading
        title="Pipelines"
        subtitle="Each step keeps a table equal to its SQL, and runs when its sources commit."
        actions={
          useCanOperate() && (
            <button className="button primary" onClick={() => setAdding(true)}>
              <Plus size={16} /> New step
            </button>
          )
        }
      />
      <Lineage />
      <Section title="Steps">
        <PagedGrid
          label="Steps"
          listing={usePipelines()}
          columns={COLUMNS}
          keyOf={({ id }) => id}
          empty={<Empty title="There are no steps" />}
        />
      </Section>
      {isAdding && <StepForm given={{}} onClose={() => setAdding(false)} />}
    </>
  );
}
