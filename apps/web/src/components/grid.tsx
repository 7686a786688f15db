import { useState, type ReactNode } from 'react';
import type { Listing } from '../api/core/queries.ts';
import { Loaded } from './feedback.tsx';

const ROWS_PER_PAGE = 50;

export interface Column<T> {
  title: string;
  cell: (item: T) => ReactNode;
  numeric?: boolean;
}

interface GridProps<T> {
  label: string;
  columns: Column<T>[];
  keyOf: (item: T) => string;
}

export function Grid<T>({
  label,
  columns,
  keyOf,
  items,
  footer,
}: GridProps<T> & { items: T[]; footer?: ReactNode }): ReactNode {
  const classOf = (column: Column<T>) => (column.numeric ? 'numeric' : undefined);
  return (
    <div className="card grid" tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column, position) => (
              <th key={position} scope="col" className={classOf(column)}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map((item) => (
            <tr key={keyOf(item)}>
              {columns.map((column, position) => (
                <td key={position} className={classOf(column)}>
                  {column.cell(item)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {footer}
    </div>
  );
}

/** A grid for a list that is fully loaded and may be long. It reveals the rows a page at a time. */
export function LongGrid<T>({ items, ...grid }: GridProps<T> & { items: T[] }): ReactNode {
  const [shown, setShown] = useState(ROWS_PER_PAGE);
  const more = shown < items.length && <ShowMore onClick={() => setShown(shown + ROWS_PER_PAGE)} />;
  return <Grid {...grid} items={items.slice(0, shown)} footer={more} />;
}

/** A grid of a list from the server, with its loading, error and empty states. */
export function PagedGrid<T>({
  listing,
  empty,
  ...grid
}: GridProps<T> & { listing: Listing<T>; empty: ReactNode }): ReactNode {
  const more = listing.hasNextPage && (
    <ShowMore busy={listing.isFetchingNextPage} onClick={listing.fetchNextPage} />
  );
  return (
    <Loaded query={listing}>
      {(items) => (items.length === 0 ? empty : <Grid {...grid} items={items} footer={more} />)}
    </Loaded>
  );
}

function ShowMore({ busy, onClick }: { busy?: boolean; onClick: () => unknown }): ReactNode {
  return (
    <button className="show-more" disabled={busy} onClick={() => onClick()}>
      Show more
    </button>
  );
}
