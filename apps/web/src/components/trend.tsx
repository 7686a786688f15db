import type { ReactNode } from 'react';
import { Area, AreaChart, CartesianGrid, Tooltip, XAxis, YAxis } from 'recharts';
import { formatAxisTime, formatTime } from '../format.ts';
import { AXIS, TOOLTIP } from './chart-style.ts';

interface TrendProps<P> {
  title: string;
  points: P[];
  valueOf: (point: P) => number | null;
  format: (value: number) => string;
  /** The value shown beside the title. Defaults to the value of the last point. */
  current?: number;
  color?: string;
}

/** A card with a metric's current value and a chart of its history. */
export function Trend<P extends { at: string }>({
  title,
  points,
  valueOf,
  format,
  current,
  color = 'var(--accent)',
}: TrendProps<P>): ReactNode {
  const data = points.map((point) => ({ ms: Date.parse(point.at), value: valueOf(point) }));
  const latest = current ?? data.at(-1)?.value ?? null;
  const spanMs = (data.at(-1)?.ms ?? 0) - (data[0]?.ms ?? 0);
  return (
    <div className="card trend" role="group" aria-label={title}>
      <div className="row spread">
        <span className="muted">{title}</span>
        <strong>{latest === null ? '–' : format(latest)}</strong>
      </div>
      {data.length < 2 ? (
        <p className="muted no-trend">Too new for a trend. Come back later, or choose a shorter period.</p>
      ) : (
        <AreaChart
          responsive
          width="100%"
          height={104}
          data={data}
          title={title}
          margin={{ top: 8, right: 6 }}
        >
          <CartesianGrid vertical={false} stroke="var(--line)" />
          <XAxis
            {...AXIS}
            dataKey="ms"
            type="number"
            scale="time"
            domain={['dataMin', 'dataMax']}
            height={22}
            minTickGap={48}
            interval="preserveStartEnd"
            tickFormatter={(ms: number) => formatAxisTime(ms, spanMs)}
          />
          <YAxis
            {...AXIS}
            width="auto"
            tickCount={3}
            allowDecimals={false}
            tickFormatter={(value: number) => (value === 0 ? '0' : format(value).replaceAll(' ', '\u00a0'))}
          />
          <Tooltip
            {...TOOLTIP}
            labelFormatter={(ms) => formatTime(new Date(Number(ms)).toISOString())}
            formatter={(value) => format(Number(value))}
          />
          <Area
            dataKey="value"
            name={title}
            stroke={color}
            strokeWidth={2}
            fill={color}
            fillOpacity={0.12}
            isAnimationActive={false}
          />
        </AreaChart>
      )}
    </div>
  );
}
