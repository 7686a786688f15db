import type { Instant, Table } from '@laketender/contracts';
import type { ReactNode } from 'react';
import type { Listing } from '../api/client.ts';
import { useArchivedInstants, useTimeline } from '../api/tables.ts';
import { Badge, Empty } from '../components/feedback.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { formatDuration, formatInstant, msBetween } from '../format.ts';

const MEANINGS: Record<string, string> = {
  deltacommit: 'a write',
  compaction: 'a plan that is not complete',
  clustering: 'a plan that is not complete',
  replacecommit: 'clustering, an overwrite or an expiry',
  savepoint: 'a write kept restorable',
  restore: 'later writes undone',
  clean: 'old files removed',
  rollback: 'a failed attempt undone',
};

export function Timeline({ table }: { table: Table }): ReactNode {
  return (
    <Instants
      table={table}
      label="Timeline"
      listing={useTimeline(table)}
      emptyTitle="Nothing has been written to this table"
    />
  );
}

export function ArchivedInstants({ table }: { table: Table }): ReactNode {
  return (
    <Instants
      table={table}
      label="Archived instants"
      listing={useArchivedInstants(table)}
      emptyTitle="No instant has been archived"
    />
  );
}

interface InstantsProps {
  table: Table;
  label: string;
  listing: Listing<Instant>;
  emptyTitle: string;
}

function Instants({ table, label, listing, emptyTitle }: InstantsProps) {
  const { type, timelineZone } = table.observation;
  const zone = timelineZone === 'UTC' ? 'UTC' : (table.writer.timezone ?? "writers' zone");
  // A compaction completes under the name "commit", which on a copy-on-write table is an ordinary write.
  const meanings: Record<string, string> = {
    ...MEANINGS,
    commit: type === 'MERGE_ON_READ' ? 'a compaction' : 'a write',
  };

  const columns: Column<Instant>[] = [
    {
      title: 'Action',
      cell: ({ action }) => (
        <span className="action" data-action={action}>
          {action} <span className="muted">{meanings[action]}</span>
        </span>
      ),
    },
    {
      title: 'State',
      cell: ({ state }) => <Badge tone={state === 'completed' ? 'neutral' : 'warn'}>{state}</Badge>,
    },
    { title: `Requested (${zone})`, cell: ({ time }) => <time>{formatInstant(time)}</time> },
    { title: 'Instant', cell: ({ time }) => <span className="mono">{time}</span> },
  ];
  // Version 6 does not record when an instant completed.
  if (table.observation.tableVersion > 6)
    columns.push({ title: 'Completed after', numeric: true, cell: durationOf });

  return (
    <PagedGrid
      label={label}
      listing={listing}
      columns={columns}
      keyOf={({ time, action }) => `${time}.${action}`}
      empty={<Empty title={emptyTitle} />}
    />
  );
}

function durationOf({ time, completionTime }: Instant): string {
  const ms = completionTime === undefined ? undefined : msBetween(time, completionTime);
  return ms === undefined ? '–' : formatDuration(ms);
}
