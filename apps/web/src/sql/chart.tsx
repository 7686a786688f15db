import type { Answer } from '@laketender/contracts/queries';
import { useState, type ReactNode } from 'react';
import { Bar, CartesianGrid, ComposedChart, Line, Tooltip, XAxis, YAxis } from 'recharts';
import { AXIS, TOOLTIP } from '../components/chart-style.ts';
import { Choice } from '../components/choice.tsx';
import { Empty } from '../components/feedback.tsx';
import { isNumeric, textOfCell } from './cells.ts';

const MAX_POINTS = 500;

export function Chart({ answer: { columns, types, rows } }: { answer: Answer }): ReactNode {
  const numeric = [...columns.keys()].filter((i) => isNumeric(types[i]));
  const [x, setX] = useState(0);
  const [y, setY] = useState(numeric.at(-1));
  const [shape, setShape] = useState(/^(DATE|TIME)/.test(types[0] ?? '') ? 'line' : 'bar');
  if (y === undefined) return <Empty title="A chart needs a column of numbers" />;
  const optionsOf = (positions: number[], word: string) =>
    Object.fromEntries(positions.map((i) => [i, `${word} ${columns[i]}`]));
  const data = rows
    .slice(0, MAX_POINTS)
    .map((row) => ({ x: textOfCell(row[x]), y: row[y] === null ? null : Number(row[y]) }));
  const series = { dataKey: 'y', name: columns[y], isAnimationActive: false };
  return (
    <div className="card result-chart">
      <div className="row">
        <Choice
          label="Kind of chart"
          value={shape}
          options={{ bar: 'Bars', line: 'Line' }}
          onChange={setShape}
        />
        <Choice
          label="Value"
          value={String(y)}
          options={optionsOf(numeric, 'of')}
          onChange={(i) => setY(Number(i))}
        />
        <Choice
          label="Category"
          value={String(x)}
          options={optionsOf([...columns.keys()], 'by')}
          onChange={(i) => setX(Number(i))}
        />
        {rows.length > MAX_POINTS && <span className="muted">The first {MAX_POINTS} rows</span>}
      </div>
      <ComposedChart
        responsive
        width="100%"
        height={300}
        data={data}
        title={`${columns[y]} by ${columns[x]}`}
      >
        <CartesianGrid vertical={false} stroke="var(--line)" />
        <XAxis {...AXIS} dataKey="x" minTickGap={16} />
        <YAxis {...AXIS} width="auto" />
        <Tooltip {...TOOLTIP} cursor={{ fill: 'var(--raised)', stroke: 'var(--line)' }} />
        {shape === 'bar' ? (
          <Bar {...series} fill="var(--accent)" maxBarSize={64} />
        ) : (
          <Line {...series} stroke="var(--accent)" strokeWidth={2} dot={false} />
        )}
      </ComposedChart>
    </div>
  );
}
