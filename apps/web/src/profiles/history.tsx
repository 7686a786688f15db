import type { Revision } from '@laketender/contracts/profiles';
import type { ReactNode } from 'react';
import type { Listing } from '../api/core/queries.ts';
import { Badge } from '../components/feedback.tsx';
import { Time } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import type { Difference } from './differences.ts';
import { Differences } from './review.tsx';

interface HistoryProps<Value> {
  versions: Listing<Revision<Value>>;
  differences: (before: Value, after: Value) => Difference[];
  /** The empty value that version 1 is compared with. */
  blank: Value;
  onRevert: ((version: Revision<Value>) => void) | undefined;
}

export function History<Value>({ versions, differences, blank, onRevert }: HistoryProps<Value>): ReactNode {
  const columns: Column<Revision<Value>>[] = [
    {
      title: 'Version',
      cell: (each) => (
        <span className="row">
          {each.version}
          {each.version === versions.data?.[0]?.version ? (
            <Badge tone="good">current</Badge>
          ) : (
            onRevert && (
              <button
                className="link"
                aria-label={`Revert to version ${each.version}`}
                onClick={() => onRevert(each)}
              >
                Revert…
              </button>
            )
          )}
        </span>
      ),
    },
    {
      title: 'Saved',
      cell: ({ changedAt, changedBy }) => (
        <>
          <Time iso={changedAt} />
          <small>
            by <bdi>{changedBy}</bdi>
          </small>
        </>
      ),
    },
    {
      title: 'What changed',
      cell: ({ version, value }) => {
        const earlier = version === 1 ? blank : versions.data?.find((v) => v.version === version - 1)?.value;
        if (!earlier) return <span className="muted">Show more to compare it with the one before.</span>;
        return <Differences list={differences(earlier, value)} />;
      },
    },
  ];
  return (
    <section className="stack">
      <h2>History</h2>
      <PagedGrid
        label="Versions"
        listing={versions}
        columns={columns}
        keyOf={({ version }) => String(version)}
        empty={<p className="muted">No change has been saved yet.</p>}
      />
    </section>
  );
}
