import type { DiscoveryPreview } from '@laketender/contracts/discoveries';
import type { ReactNode } from 'react';
import { Badge, Notice } from '../components/feedback.tsx';
import { LongGrid, type Column } from '../components/grid.tsx';
import { formatCount } from '../format.ts';

type Found = DiscoveryPreview['tables'][number];

const ACTIONS = {
  add: <Badge tone="good">will be added</Badge>,
  registered: <Badge>already added</Badge>,
  excluded: <Badge>left out</Badge>,
};

const ifAdded = (cell: (table: Found) => ReactNode) => (table: Found) =>
  table.action === 'add' && cell(table);

const COLUMNS: Column<Found>[] = [
  {
    title: 'Table',
    cell: ({ name, path }) => (
      <>
        {name && <div className="name">{name}</div>}
        <bdi className="prose mono">{path}</bdi>
      </>
    ),
  },
  { title: 'Outcome', cell: ({ action }) => ACTIONS[action] },
  { title: 'Lock', cell: ifAdded(({ lock }) => lock ?? <span className="muted">not declared</span>) },
  { title: 'Profile', cell: ifAdded(({ profile }) => profile) },
  { title: 'Pool', cell: ifAdded(({ pool }) => pool) },
  { title: 'Owner', cell: ifAdded(({ owner }) => <bdi>{owner}</bdi>) },
  { title: 'Tags', cell: ifAdded(({ tags }) => <bdi>{tags.join(', ')}</bdi>) },
];

interface PreviewViewProps {
  preview: DiscoveryPreview;
  root: string;
  /** The controls that act on the preview, such as the Save button. */
  children: ReactNode;
}

export function PreviewView({
  preview: { tables, complete, problems },
  root,
  children,
}: PreviewViewProps): ReactNode {
  const added = tables.filter(({ action }) => action === 'add').length;
  return (
    <section className="stack" aria-label="Preview">
      <div className="row spread">
        <h2>
          {formatCount(tables.length, 'table')} found, {formatCount(added)} to add
        </h2>
        {children}
      </div>
      {!complete && (
        <Notice tone="warn">The preview stopped at 1,000 tables, or after 20 s. A scan may find more.</Notice>
      )}
      <ScanProblems problems={problems} />
      {tables.length === 0 ? (
        <Notice tone="neutral">
          No table was found in <bdi>{root}</bdi>. A later scan adds any that appears.
        </Notice>
      ) : (
        <LongGrid
          label="Tables found"
          columns={COLUMNS}
          items={tables}
          keyOf={({ name, path }) => name ?? path}
        />
      )}
    </section>
  );
}

export function ScanProblems({ problems }: Pick<DiscoveryPreview, 'problems'>): ReactNode {
  if (problems.length === 0) return null;
  return (
    <details>
      <summary>
        <Badge tone="warn">{formatCount(problems.length, 'problem')}</Badge>
      </summary>
      <ul className="scan-problems" tabIndex={0}>
        {problems.map(({ path, error }, position) => (
          <li key={position}>
            <bdi className="mono">{path}</bdi>: {error}
          </li>
        ))}
      </ul>
    </details>
  );
}
