import './jobs.css';
import type { Job, JobAttempt } from '@laketender/contracts/jobs';
import type { ReactNode } from 'react';
import { isUnfinished, useAttempts } from '../api/jobs.ts';
import { Failure, Spinner, type Tone } from '../components/feedback.tsx';
import { Time } from '../components/figures.tsx';
import { formatDuration } from '../format.ts';
import { TONES } from './labels.tsx';

const between = (from: string, to: string) => formatDuration(Math.max(0, Date.parse(to) - Date.parse(from)));

/** Shows a job's progress: when it was queued, each attempt, and how it ended. */
export function StateTimeline({ job }: { job: Job }): ReactNode {
  const { data, error } = useAttempts(job);
  const attempts = data?.items ?? [];
  const first = attempts[0];
  return (
    <section className="card state-timeline" aria-label="Course of the job">
      <Failure error={error} />
      <ol>
        <Step tone="neutral" title="Queued" at={job.createdAt}>
          In pool {job.pool}
          {first && `, for ${between(job.createdAt, first.startedAt)}`}
        </Step>
        {attempts.map((attempt) => (
          <Attempt key={attempt.number} attempt={attempt} job={job} />
        ))}
        {job.state === 'queued' && <Step tone="info" title="Waiting for a worker" isCurrent />}
        {job.finishedAt && (
          <Step tone={TONES[job.state]} title={job.state} at={job.finishedAt}>
            {between(job.createdAt, job.finishedAt)} after it was asked for
          </Step>
        )}
      </ol>
    </section>
  );
}

function Attempt({ attempt, job }: { attempt: JobAttempt; job: Job }) {
  const { number, host, startedAt, endedAt, outcome, reason } = attempt;
  const isCurrent = outcome === null && isUnfinished(job);
  const tone = outcome === 'interrupted' ? 'warn' : TONES[outcome ?? 'running'];
  return (
    <Step tone={tone} title={`Attempt ${number}`} at={startedAt} isCurrent={isCurrent}>
      On <bdi>{host}</bdi>
      {endedAt && `, ${outcome} after ${between(startedAt, endedAt)}`}
      {isCurrent && <p>{job.progress}</p>}
      {reason !== job.reason && <p>{reason}</p>}
    </Step>
  );
}

interface StepProps {
  tone: Tone;
  title: string;
  at?: string;
  isCurrent?: boolean;
  children?: ReactNode;
}

function Step({ tone, title, at, isCurrent, children }: StepProps) {
  return (
    <li className={tone} aria-current={isCurrent && 'step'}>
      <div className="row spread">
        <strong>
          {title} {isCurrent && <Spinner />}
        </strong>
        <small className="muted">{at && <Time iso={at} />}</small>
      </div>
      <div className="muted">{children}</div>
    </li>
  );
}
