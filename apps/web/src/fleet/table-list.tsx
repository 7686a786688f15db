import type { BulkOutcome, TableFilter } from '@laketender/contracts/tables';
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

interface ListState {
  /** The filter and the sort order, as JSON. The other fields are reset when it changes. */
  view: string;
  /** The cursors that led to the current page. The last one is that page's own. */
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
  const start: ListState = { view, cursors: [], selection: {}, selectsAll: false };
  const [stored, setListState] = useState(start);
  if (stored.view !== view) setListState(start);
  const { cursors, selection, selectsAll } = stored.view === view ? stored : start;
  const [outcome, setOutcome] = useState<BulkOutcome>();
  const selected = Object.keys(selection);

  const order = { sort: sorting.id, order: sorting.desc ? 'desc' : 'asc' };
  // The page is not refetched while rows are selected, so that the selected rows do not move.
  const page = usePageOfTables(
    { ...filter, ...order, limit: String(ROWS_ON_A_PAGE), cursor: cursors.at(-1) },
    { isFrozen: selected.length > 0 },
  );
  const select = (next: RowSelectionState) => {
    setOutcome(undefined);
    setListState({ ...start, cursors, selection: next });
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
              onTurn={(to) => setListState({ ...start, cursors: to })}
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
                  <button className="link" onClick={() => setListState({ ...stored, selectsAll: true })}>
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
