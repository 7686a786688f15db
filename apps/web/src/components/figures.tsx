import type { ReactNode } from 'react';
import { formatRelative, formatTime } from '../format.ts';

export function Figure({
  label,
  value,
  note,
  wide,
}: {
  label: string;
  value: ReactNode;
  note?: ReactNode;
  wide?: boolean;
}): ReactNode {
  return (
    <div className={wide ? 'wide' : undefined}>
      <dt>{label}</dt>
      <dd>
        <strong>{value}</strong>
        {note && <small>{note}</small>}
      </dd>
    </div>
  );
}

export function Time({ iso }: { iso: string }): ReactNode {
  return <time dateTime={iso}>{formatTime(iso)}</time>;
}

export function RelativeTime({ iso }: { iso: string }): ReactNode {
  return (
    <time dateTime={iso} title={formatTime(iso)}>
      {formatRelative(iso)}
    </time>
  );
}

/** Shows log bytes as a share of base and log bytes. The numbers are always shown beside the bar. */
export function LogShare({ baseBytes, logBytes }: { baseBytes: number; logBytes: number }): ReactNode {
  const share = logBytes / Math.max(baseBytes + logBytes, 1);
  return (
    <span className="log-share">
      <span className="bar" aria-hidden>
        <span className="log" style={{ width: `${share * 100}%` }} />
      </span>
      {share > 0 && share < 0.01 ? '<1' : Math.round(share * 100)}%
    </span>
  );
}

export function Partition({ path }: { path: string }): ReactNode {
  return path === '' ? <span className="muted">unpartitioned</span> : <bdi>{path}</bdi>;
}
