import type { FileSizes } from '@laketender/contracts/table-contents';
import type { Table } from '@laketender/contracts/tables';
import type { ReactNode } from 'react';
import { Bar, BarChart, CartesianGrid, Tooltip, XAxis, YAxis } from 'recharts';
import { useFileSizes } from '../api/table-contents.ts';
import { AXIS, TOOLTIP } from '../components/chart-style.ts';
import { Loaded } from '../components/feedback.tsx';
import { Section } from '../components/section.tsx';
import { formatBytes, formatCount } from '../format.ts';

export function FileSizeHistogram({ table, partition }: { table: Table; partition: string }): ReactNode {
  return (
    <Section title="File sizes">
      <Loaded query={useFileSizes(table, partition)}>{(sizes) => <Histogram {...sizes} />}</Loaded>
    </Section>
  );
}

function Histogram({ bins, smallFileBytes }: FileSizes) {
  const round = (bytes: number) => formatBytes(bytes).replace('.0', '');
  const data = bins.map(({ fromBytes, toBytes, slices }) => ({
    range: toBytes === null ? `≥ ${round(fromBytes)}` : `< ${round(toBytes)}`,
    slices,
    fill: toBytes !== null && toBytes <= smallFileBytes ? 'var(--log)' : 'var(--accent)',
  }));
  const total = bins.reduce((sum, { slices }) => sum + slices, 0);
  return (
    <div className="card trend">
      <small className="muted">
        {formatCount(total, 'latest file slice')} by size. Amber bars are under {round(smallFileBytes)}. Those
        count as small where a partition has two or more.
      </small>
      <BarChart
        responsive
        width="100%"
        height={170}
        data={data}
        title="File slices by size"
        margin={{ top: 12 }}
      >
        <CartesianGrid vertical={false} stroke="var(--line)" />
        <XAxis {...AXIS} dataKey="range" height={24} />
        <YAxis {...AXIS} width={44} allowDecimals={false} />
        <Tooltip {...TOOLTIP} cursor={{ fill: 'var(--raised)' }} />
        <Bar dataKey="slices" name="File slices" radius={[4, 4, 0, 0]} isAnimationActive={false} />
      </BarChart>
    </div>
  );
}
