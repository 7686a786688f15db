import type { FileTotals, NamedInstant } from '@laketender/contracts/plans';
import type { ReactNode } from 'react';
import { Figure, Partition } from '../components/figures.tsx';
import { LongGrid } from '../components/grid.tsx';
import { formatBytes, formatCount, formatInstant } from '../format.ts';

export function InstantFigure({ label, time }: { label: string; time: string | null }): ReactNode {
  // A metadata table's first instants have synthetic times, close to zero, which are not dates.
  const isDate = time !== null && !time.startsWith('0');
  return (
    <Figure
      label={label}
      value={isDate ? formatInstant(time) : '–'}
      note={<span className="mono">{time}</span>}
    />
  );
}

export function UndoneInstants({ instants }: { instants: NamedInstant[] }): ReactNode {
  return (
    <LongGrid
      label="Undone instants"
      items={instants}
      keyOf={({ time, action }) => `${time}.${action}`}
      columns={[
        {
          title: 'Undone',
          cell: ({ action }) => (
            <span className="action" data-action={action}>
              {action}
            </span>
          ),
        },
        { title: 'Requested', cell: ({ time }) => formatInstant(time) },
        { title: 'Instant', cell: ({ time }) => <span className="mono">{time}</span> },
      ]}
    />
  );
}

export function DroppedPartitions({
  partitions,
}: {
  partitions: (FileTotals & { partition: string; lastWrite: string })[];
}): ReactNode {
  return (
    <LongGrid
      label="Dropped partitions"
      items={partitions}
      keyOf={({ partition }) => partition}
      columns={[
        { title: 'Partition', cell: ({ partition }) => <Partition path={partition} /> },
        { title: 'Last write', cell: ({ lastWrite }) => formatInstant(lastWrite) },
        { title: 'Files', numeric: true, cell: ({ files }) => formatCount(files) },
        { title: 'Size', numeric: true, cell: ({ bytes }) => formatBytes(bytes) },
      ]}
    />
  );
}
