import type { Job } from '@laketender/contracts';
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import { useMayAskFor } from '../api/caller.ts';
import { isUnfinished, useCancelJob, useJob } from '../api/jobs.ts';
import { Badge, Failure, Loaded, Notice, Spinner } from '../components/feedback.tsx';
import { Figure, Time } from '../components/figures.tsx';
import { PageHeading } from '../components/shell.tsx';
import { describeSettings } from '../run/settings.ts';
import { JobLog } from './job-log.tsx';
import { JobStateBadge, summaryOf, TONES } from './labels.tsx';
import { PreviewPlans } from './preview.tsx';
import { Receipt } from './receipt.tsx';
import { SERVICES } from './services.ts';
import { TrialResult } from './trial-result.tsx';

export function JobPage(): ReactNode {
  const { id = '' } = useParams();
  return <Loaded query={useJob(id)}>{(job) => <JobView key={job.id} job={job} />}</Loaded>;
}

function JobView({ job }: { job: Job }) {
  const cancel = useCancelJob(job.id);
  const mayCancel = useMayAskFor(job.request) && isUnfinished(job);
  const isStopping = cancel.isPending || job.cancelledBy !== null;
  return (
    <>
      <PageHeading
        title={`${SERVICES[job.service].name} of ${job.table.name}`}
        parent={{ to: '/jobs', label: 'Jobs' }}
        badges={
          <>
            {job.request.dryRun && <Badge>dry run</Badge>}
            <JobStateBadge job={job} />
          </>
        }
        subtitle={<span className="mono">{job.id}</span>}
        actions={
          <>
            {mayCancel && (
              <button className="button danger" disabled={isStopping} onClick={() => cancel.mutate()}>
                {isStopping && <Spinner />} Cancel the job
              </button>
            )}
            <Link to={`/tables/${job.table.id}`} className="button">
              Open the table
            </Link>
          </>
        }
      />
      <Failure error={cancel.error} />
      <Notice tone={TONES[job.state]}>{isUnfinished(job) ? summaryOf(job) : job.reason}</Notice>
      <Facts job={job} />
      {job.receipt && <Receipt service={job.service} receipt={job.receipt} />}
      {job.preview && (
        <section className="stack" aria-label="Dry run">
          <h2>Dry run</h2>
          <PreviewPlans preview={job.preview} />
        </section>
      )}
      {job.trial && <TrialResult trial={job.trial} />}
      {job.attempts > 0 && <JobLog job={job} />}
    </>
  );
}

function Facts({ job }: { job: Job }) {
  const timeOf = (iso: string | null) => (iso ? <Time iso={iso} /> : '–');
  const settings = describeSettings(job.request);
  return (
    <dl className="card figures quiet">
      <Figure
        label="Asked for"
        value={timeOf(job.createdAt)}
        note={
          <>
            by <bdi>{job.requestedBy}</bdi>
          </>
        }
      />
      <Figure label="Started" value={timeOf(job.startedAt)} note={`in pool ${job.pool}`} />
      <Figure label="Finished" value={timeOf(job.finishedAt)} />
      <Figure label="Attempts" value={job.attempts} />
      <Figure
        wide
        label="Settings"
        value={
          settings.length === 0
            ? 'The defaults'
            : settings.map((setting) => (
                <bdi key={setting} className="line">
                  {setting}
                </bdi>
              ))
        }
      />
      <Figure wide label="Choice of engine" value={job.engineReason ?? job.request.engine} />
    </dl>
  );
}
