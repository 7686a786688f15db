import type { Overview } from '@laketender/contracts/overview';
import { useState, type ReactNode } from 'react';
import { Link } from 'react-router';
import { FindingRow } from '../tables/findings.tsx';

const SHOWN_AT_FIRST = 3;

export function Attention({ overview: { attention } }: { overview: Overview }): ReactNode {
  const [showsAll, setShowsAll] = useState(false);
  if (attention.length === 0) return null;
  return (
    <section className="card findings" aria-label="Needs attention first">
      <h2>Needs attention first</h2>
      <ul>
        {attention.slice(0, showsAll ? undefined : SHOWN_AT_FIRST).map(
          ({ table, finding }) =>
            finding && (
              <FindingRow key={table.id} tableId={table.id} finding={finding}>
                <Link to={`/tables/${table.id}`}>
                  <bdi>{table.name}</bdi>
                </Link>
                {table.owner && <bdi className="muted">{table.owner}</bdi>}
              </FindingRow>
            ),
        )}
      </ul>
      {attention.length > SHOWN_AT_FIRST && (
        <button className="show-more" onClick={() => setShowsAll(!showsAll)}>
          {showsAll ? 'Show fewer' : `Show the worst ${attention.length}`}
        </button>
      )}
    </section>
  );
}
