import type { TableHistory } from '@laketender/contracts/history';
import type { Table } from '@laketender/contracts/tables';
import type { ReactNode } from 'react';
import { useFinestPointsOfTable, useTableHistory } from '../api/history.ts';
import { Loaded } from '../components/feedback.tsx';
import { PeriodPicker, usePeriod } from '../components/period.tsx';
import { Section } from '../components/section.tsx';
import { Trend } from '../components/trend.tsx';
import { formatBytes, formatCount, formatSpan, ZONE } from '../format.ts';

type Quantity = Exclude<keyof TableHistory['points'][number], 'at'>;

const formatSeconds = (seconds: number) => formatSpan(seconds * 1000);

const CHARTS: [title: string, quantity: Quantity, format: (value: number) => string, color?: string][] = [
  ['Log backlog', 'logBytes', formatBytes, 'var(--log)'],
  ['Log files', 'logFiles', formatCount, 'var(--log)'],
  ['Age of the oldest log', 'oldestLogSeconds', formatSeconds, 'var(--log)'],
  ['Size', 'bytes', formatBytes],
  ['Small files', 'smallFiles', formatCount],
  ['Waiting to be cleaned', 'supersededBytes', formatBytes],
  ['Records a second', 'recordsPerSecond', formatCount, 'var(--writer)'],
  ['Since the last write', 'secondsSinceWrite', formatSeconds, 'var(--writer)'],
  ['Active instants', 'instants', formatCount, 'var(--writer)'],
];

export function History({ table }: { table: Table }): ReactNode {
  return (
    <Section title={`Over time (${ZONE})`} aside={<PeriodPicker />}>
      <Loaded query={useTableHistory(table, usePeriod().hours)}>
        {(history) => <Charts table={table} history={history} />}
      </Loaded>
    </Section>
  );
}

function Charts({ table, history }: { table: Table; history: TableHistory }) {
  const points = useFinestPointsOfTable(table, history);
  return (
    <div className="trends">
      {CHARTS.map(([title, quantity, format, color]) => (
        <Trend
          key={quantity}
          title={title}
          points={points}
          valueOf={(point) => point[quantity]}
          format={format}
          color={color}
        />
      ))}
    </div>
  );
}
