import type { Page } from '@laketender/contracts/paging';
import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Link, useSearchParams } from 'react-router';
import { Loaded } from './feedback.tsx';
import { Grid, type Column } from './grid.tsx';

interface CursorGridProps<T> {
  label: string;
  /** The query for the page that the URL's `cursor` parameter points to. */
  page: UseQueryResult<Page<T>>;
  columns: Column<T>[];
  empty: ReactNode;
}

export function useCursor(): string {
  return useSearchParams()[0].get('cursor') ?? '';
}

/** Shows one page of an unbounded list, newest first. Only that page is refreshed, however old it is. */
export function CursorGrid<T extends { id: string }>(props: CursorGridProps<T>): ReactNode {
  const { label, page, columns, empty } = props;
  const [params] = useSearchParams();
  const cursor = useCursor();
  const linkTo = (text: string, next: string) => {
    const others = [...params].filter(([name]) => name !== 'cursor');
    const search = new URLSearchParams(next ? [...others, ['cursor', next]] : others).toString();
    return (
      <Link to={{ search }} className="button" onClick={() => scrollTo(0, 0)}>
        {text}
      </Link>
    );
  };
  return (
    <>
      <Loaded query={page}>
        {({ items }) =>
          items.length === 0 ? (
            empty
          ) : (
            <Grid label={label} columns={columns} items={items} keyOf={({ id }) => id} />
          )
        }
      </Loaded>
      <div className="row end">
        {cursor && linkTo('Back to the newest', '')}
        {page.data?.next && linkTo('Older', page.data.next)}
      </div>
    </>
  );
}
