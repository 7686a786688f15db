import type { Page } from '@laketender/contracts';
import type { ReactNode } from 'react';
import { Link, useSearchParams } from 'react-router';
import { useFilteredResource } from '../api/resource.ts';
import { Loaded } from './feedback.tsx';
import { Grid, type Column } from './grid.tsx';

interface CursorGridProps<T> {
  label: string;
  path: string;
  filters: Record<string, string>;
  everyMs: number;
  columns: Column<T>[];
  empty: ReactNode;
}

/** One page of an endless list, newest first. Only that page is refreshed, however far back it lies. */
export function CursorGrid<T extends { id: string }>(props: CursorGridProps<T>): ReactNode {
  const { label, path, filters, everyMs, columns, empty } = props;
  const [params] = useSearchParams();
  const cursor = params.get('cursor') ?? '';
  const given = Object.entries({ limit: '50', ...filters, cursor }).filter(([, value]) => value);
  const page = useFilteredResource<Page<T>>(path, Object.fromEntries(given), { everyMs });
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
