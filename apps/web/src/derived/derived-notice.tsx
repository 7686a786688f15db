import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useLineageOfTable } from '../api/derived.ts';
import { Notice } from '../components/feedback.tsx';

/** A notice on a table's page, shown if a pipeline step or a projection writes that table. */
export function DerivedNotice({ tableId }: { tableId: string }): ReactNode {
  const writer = useLineageOfTable(tableId).data?.items.find(
    (node) => node.tableId === tableId && (node.kind === 'pipeline' || node.kind === 'projection'),
  );
  return (
    writer && (
      <Notice tone="neutral">
        This table is derived from others, so any other write to it is undone.{' '}
        <Link to={`/${writer.kind}s/${writer.id}`}>
          Open its {writer.kind === 'pipeline' ? 'step' : 'projection'}
        </Link>
      </Notice>
    )
  );
}
