import type { Derived, DerivedKind, Projection } from '@laketender/contracts/derived';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { Badge, type Tone } from '../components/feedback.tsx';
import { RelativeTime } from '../components/figures.tsx';
import type { Column } from '../components/grid.tsx';
import { formatSpan } from '../format.ts';

const STATES: Record<Derived['state'], Tone> = {
  backfilling: 'info',
  current: 'good',
  behind: 'info',
  gated: 'warn',
  paused: 'neutral',
  failing: 'bad',
};

export function DerivedState({ state }: Pick<Derived, 'state'>): ReactNode {
  return <Badge tone={STATES[state]}>{state}</Badge>;
}

export function describeLag({ lagSeconds }: Pick<Derived, 'lagSeconds'>): string {
  return lagSeconds > 0 ? formatSpan(lagSeconds * 1000) : 'None';
}

export function describeHitRate({ hitRate }: Projection): string {
  return hitRate === null ? '–' : `${Math.round(hitRate * 100)}%`;
}

/** Returns the columns of a list of steps or projections: the shared ones, with `own` in the middle. */
export function columnsOf<T extends Derived>(
  kind: DerivedKind,
  title: string,
  own: Column<T>[],
): Column<T>[] {
  return [
    {
      title,
      cell: ({ id, name, sources }) => (
        <>
          <Link to={`/${kind}s/${id}`} className="name">
            <bdi>{name}</bdi>
          </Link>
          <small>
            from <bdi>{sources.map((source) => source.name).join(', ')}</bdi>
          </small>
        </>
      ),
    },
    {
      title: 'State',
      cell: ({ state, reason }) => (
        <span className="prose">
          <DerivedState state={state} />
          {(state === 'failing' || state === 'gated') && <small>{reason}</small>}
        </span>
      ),
    },
    ...own,
    { title: 'Lag', numeric: true, cell: describeLag },
    {
      title: 'Last refresh',
      cell: ({ lastRefresh }) => (lastRefresh ? <RelativeTime iso={lastRefresh.at} /> : 'None yet'),
    },
  ];
}
