import type { Job, LogLine } from '@laketender/contracts/jobs';
import { Fragment, useLayoutEffect, useRef, type ReactNode } from 'react';
import { useJobLog } from '../api/jobs.ts';
import { Loaded } from '../components/feedback.tsx';
import { formatClock, formatCount, formatTime } from '../format.ts';

const MAX_LINES = 5000;
const NEAR_END_PX = 24;

export function JobLog({ job }: { job: Job }): ReactNode {
  return (
    <section className="stack">
      <h2>Log</h2>
      <Loaded query={useJobLog(job)}>{(lines) => <Lines lines={lines.slice(-MAX_LINES)} />}</Loaded>
    </section>
  );
}

/** Shows log lines, and keeps scrolling to the last one unless the user has scrolled away from the end. */
function Lines({ lines }: { lines: LogLine[] }) {
  const box = useRef<HTMLDivElement>(null);
  const isFollowing = useRef(true);
  const last = lines.at(-1)?.number;
  useLayoutEffect(() => {
    if (isFollowing.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [last]);

  return (
    <div
      ref={box}
      className="card job-log mono"
      role="log"
      aria-label="Log"
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        isFollowing.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
      }}
    >
      {lines.length === 0 && <p className="muted">Nothing yet.</p>}
      {lines.map(({ number, at, text }, position) => {
        const dropped = number - 1 - (lines[position - 1]?.number ?? 0);
        return (
          <Fragment key={number}>
            {dropped > 0 && <p className="muted">… {formatCount(dropped, 'line')} left out …</p>}
            <p>
              <time className="muted" dateTime={at} title={formatTime(at)}>
                {formatClock(at)}
              </time>
              <span>{text}</span>
            </p>
          </Fragment>
        );
      })}
    </div>
  );
}
