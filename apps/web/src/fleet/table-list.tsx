import type { BulkOutcome, TableFilter } from '@laketender/contracts';
import type { ColumnSort, RowSelectionState } from '@tanstack/react-table';
import { useState, type ReactNode } from 'react';
import { usePageOfTables } from '../api/tables.ts';
import { useAddress } from '../components/address.ts';
import { Empty, Loaded, Notice } from '../components/feedback.tsx';
import { formatCount } from '../format.ts';
import { BulkActions } from './bulk-actions.tsx';
import { filterOf, Filters } from './filters.tsx';
import { TableRows } from './table-rows.tsx';

export const TABLE_LIST_ID = 'tables';

const ROWS_ON_A_PAGE = 50;

interface Place {
  /** The filter and the order that the rest belongs to. */
  view: string;
  /** Those that led to this page. */
  cursors: string[];
  selection: RowSelectionState;
  /** Whether the selection stands for every table that the filter matches. */
  selectsAll: boolean;
}

/** The server filters, sorts and pages, so the browser holds one page however large the fleet is. */
export function TableList(): ReactNode {
  const [params, change] = useAddress();
  const filter = filterOf(params);
  const sorting = sortingOf(params);
  const view = JSON.stringify([filter, sorting]);
  const start: Place = { view, cursors: [], selection: {}, selectsAll: false };
  const [stored, setPlace] = useState(start);
  if (stored.view !== view) setPlace(start);
  const { cursors, selection, selectsAll } = stored.view === view ? stored : start;
  const [outcome, setOutcome] = useState<BulkOutcome>();
  const selected = Object.keys(selection);

  const order = { sort: sorting.id, order: sorting.desc ? 'desc' : 'asc' };
  // Rows must not move under a selection.
  const page = usePageOfTables(
    { ...filter, ...order, limit: String(ROWS_ON_A_PAGE), cursor: cursors.at(-1) },
    { isFrozen: selected.length > 0 },
  );
  const select = (next: RowSelectionState) => {
    setOutcome(undefined);
    setPlace({ ...start, cursors, selection: next });
  };

  return (
    <section id={TABLE_LIST_ID} className="section" aria-label="All tables">
      <Filters />
      {outcome && (
        <Notice tone="good">
          Changed {formatCount(outcome.changed)} of {formatCount(outcome.matched, 'table')}.
        </Notice>
      )}
      <Loaded query={page}>
        {({ items, next }) => (
          <>
            {items.length === 0 ? (
              <Empty title="No table matches">
                <p>A name matches in part. A tag and an owner must match whole.</p>
              </Empty>
            ) : (
              <TableRows
                tables={items}
                isStale={page.isPlaceholderData}
                sorting={sorting}
                onSort={({ id, desc }) => change({ sort: id, order: desc ? 'desc' : 'asc' })}
                selection={selection}
                onSelect={select}
              />
            )}
            <Pager
              cursors={cursors}
              rows={items.length}
              next={page.isPlaceholderData ? null : next}
              onTurn={(to) => setPlace({ ...start, cursors: to })}
            />
            {selected.length > 0 && (
              <BulkActions
                tables={selectsAll ? filter : selected}
                what={selectsAll ? describe(filter) : formatCount(selected.length, 'table')}
                onDone={(result) => {
                  select({});
                  setOutcome(result);
                }}
              >
                {!selectsAll && selected.length === items.length && (next !== null || cursors.length > 0) && (
                  <button className="link" onClick={() => setPlace({ ...stored, selectsAll: true })}>
                    Select {describe(filter)}
                  </button>
                )}
                <button className="link" onClick={() => select({})}>
                  Clear the selection
                </button>
              </BulkActions>
            )}
          </>
        )}
      </Loaded>
    </section>
  );
}

function sortingOf(params: URLSearchParams): ColumnSort {
  const id = params.get('sort') ?? 'health';
  return { id, desc: (params.get('order') ?? (id === 'name' ? 'asc' : 'desc')) === 'desc' };
}

function describe(filter: TableFilter): string {
  return Object.keys(filter).length === 0 ? 'every table in the fleet' : 'every table that matches';
}

interface PagerProps {
  cursors: string[];
  rows: number;
  next: string | null;
  onTurn: (cursors: string[]) => void;
}

function Pager({ cursors, rows, next, onTurn }: PagerProps) {
  if (cursors.length === 0 && next === null) return null;
  const before = cursors.length * ROWS_ON_A_PAGE;
  return (
    <div className="row end">
      <span className="muted">
        Rows {formatCount(before + 1)} to {formatCount(before + rows)}
      </span>
      <button className="button" disabled={cursors.length === 0} onClick={() => onTurn(cursors.slice(0, -1))}>
        Previous
      </button>
      <button className="button" disabled={next === null} onClick={() => next && onTurn([...cursors, next])}>
        Next
      </button>
    </div>
  );
}
