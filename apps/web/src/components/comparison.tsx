import type { ReactNode } from 'react';

interface ComparisonProps {
  title: ReactNode;
  label: string;
  badge?: ReactNode;
  /** The first bar is the "before" value. */
  bars: [label: string, value: number][];
  /** What a full bar stands for. By default, the greatest value. */
  scale?: number;
  format: (value: number) => string;
}

export function Comparison({ title, label, badge, bars, scale, format }: ComparisonProps): ReactNode {
  const full = scale ?? Math.max(1, ...bars.map(([, value]) => value));
  return (
    <div className="card comparison" role="group" aria-label={label}>
      <div className="row spread">
        <h3>{title}</h3>
        {badge}
      </div>
      {bars.map(([name, value], position) => (
        <div key={name} className="measure">
          <span className="muted">{name}</span>
          <span className="bar" aria-hidden>
            <span
              className={position === 0 ? 'before' : 'after'}
              style={{ width: `${(value / full) * 100}%` }}
            />
          </span>
          <strong>{format(value)}</strong>
        </div>
      ))}
    </div>
  );
}
