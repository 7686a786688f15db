import './timeline.css';
import type { Table } from '@laketender/contracts/tables';
import { useMemo, type ReactNode } from 'react';
import { useArchivedInstants, useTimeline } from '../api/table-contents.ts';
import { useAddress } from '../components/address.ts';
import { Empty, Failure, Loaded, Spinner } from '../components/feedback.tsx';
import { Time } from '../components/figures.tsx';
import { LongGrid, type Column } from '../components/grid.tsx';
import { formatCount } from '../format.ts';
import { InstantDrawer } from './instant-drawer.tsx';
import { durationOf, InstantState, keyOf, KINDS, lookOf, runnerOf, type ShownInstant } from './labels.tsx';
import { Lanes } from './lanes.tsx';

export function Timeline({ table }: { table: Table }): ReactNode {
  const [params, change] = useAddress();
  const wantsArchive = params.has('archive');
  const active = useTimeline(table);
  const archive = useArchivedInstants(table, wantsArchive);
  const instants = useMemo((): ShownInstant[] => {
    // During an archival, an instant is briefly in both the active and the archived timeline.
    const activeKeys = new Set(active.data?.map(keyOf));
    const archived = (archive.data ?? []).filter(
      (instant) => wantsArchive && !activeKeys.has(keyOf(instant)),
    );
    return [...(active.data ?? []), ...archived.map((instant) => ({ ...instant, isArchived: true }))];
  }, [active.data, archive.data, wantsArchive]);
  const open = (instant: ShownInstant) => change({ instant: keyOf(instant) });
  const opened = instants.find((instant) => keyOf(instant) === params.get('instant'));
  const older = [active, ...(wantsArchive ? [archive] : [])].find(({ hasNextPage }) => hasNextPage);
  const archivedCount = instants.filter(({ isArchived }) => isArchived).length;

  return (
    <Loaded query={active}>
      {() =>
        instants.length === 0 ? (
          <Empty title="Nothing has been written to this table" />
        ) : (
          <>
            <Lanes instants={instants} onOpen={open} />
            <div className="row spread">
              <span className="muted" role="status">
                {formatCount(instants.length - archivedCount, 'active instant')}
                {wantsArchive && archive.data && `, ${formatCount(archivedCount)} archived`}
                {wantsArchive && !archive.data && !archive.error && <Spinner />}
              </span>
              {older ? (
                <button
                  className="button"
                  disabled={older.isFetchingNextPage}
                  onClick={() => older.fetchNextPage()}
                >
                  Load older instants
                </button>
              ) : (
                <button className="button" onClick={() => change({ archive: wantsArchive ? '' : 'shown' })}>
                  {wantsArchive ? 'Hide' : 'Load'} archived history
                </button>
              )}
            </div>
            <Failure error={archive.error} />
            <LongGrid label="Timeline" items={instants} columns={columnsOf(open)} keyOf={keyOf} />
            {opened && (
              <InstantDrawer table={table} instant={opened} onClose={() => change({ instant: '' })} />
            )}
          </>
        )
      }
    </Loaded>
  );
}

function columnsOf(open: (instant: ShownInstant) => void): Column<ShownInstant>[] {
  return [
    {
      title: 'Instant',
      cell: (instant) => (
        <button className="link mono" onClick={() => open(instant)}>
          {instant.time}
        </button>
      ),
    },
    {
      title: 'Action',
      cell: (instant) => (
        <>
          <span className="swatch" data-look={lookOf(instant)} /> {KINDS[instant.kind]}{' '}
          <span className="muted">
            {instant.action}
            {instant.kind === 'write' && instant.operation && `, ${instant.operation.toLowerCase()}`}
          </span>
        </>
      ),
    },
    { title: 'State', cell: (instant) => <InstantState instant={instant} /> },
    { title: 'Run by', cell: runnerOf },
    { title: 'Requested', cell: ({ startedAt }) => <Time iso={startedAt} /> },
    { title: 'Duration', numeric: true, cell: durationOf },
  ];
}
