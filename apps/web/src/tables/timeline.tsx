import type { Instant, Table } from '@laketender/contracts';
import type { ReactNode } from 'react';
import { useTimeline } from '../api/tables.ts';
import { Badge, Empty } from '../components/feedback.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { formatDuration, formatInstant, msBetween } from '../format.ts';

const MEANINGS: Record<string, string> = {
  deltacommit: 'a write',
  compaction: 'a plan that is not complete',
  replacecommit: 'clustering or an overwrite',
  clean: 'old files removed',
  rollback: 'a failed attempt undone',
};

export function Timeline({ table }: { table: Table }): ReactNode {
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
      label="Timeline"
      listing={useTimeline(table)}
      columns={columns}
      keyOf={({ time, action }) => `${time}.${action}`}
      empty={<Empty title="Nothing has been written to this table" />}
    />
  );
}

function durationOf({ time, completionTime }: Instant): string {
  const ms = completionTime === undefined ? undefined : msBetween(time, completionTime);
  return ms === undefined ? '–' : formatDuration(ms);
}
