import type { Job } from '@laketender/contracts/jobs';
import type { ReactNode } from 'react';
import { Link, useNavigate, useParams } from 'react-router';
import { useMayAskFor } from '../api/caller.ts';
import { isUnfinished, useCancelJob, useJob, useRetryJob } from '../api/jobs.ts';
import { Confirm } from '../components/dialog.tsx';
import { Badge, Failure, Loaded, Notice, Spinner } from '../components/feedback.tsx';
import { Figure } from '../components/figures.tsx';
import { PageHeading } from '../components/shell.tsx';
import { describeSettings } from './describe-settings.ts';
import { JobBatches } from './job-batches.tsx';
import { JobLog } from './job-log.tsx';
import { JobStateBadge, summaryOf, TONES } from './labels.tsx';
import { PreviewPlans } from './preview.tsx';
import { Receipt } from './receipt.tsx';
import { SERVICES } from './services.ts';
import { StateTimeline } from './state-timeline.tsx';
import { TrialResult } from './trial-result.tsx';

export function JobPage(): ReactNode {
  const { id = '' } = useParams();
  return <Loaded query={useJob(id)}>{(job) => <JobView key={job.id} job={job} />}</Loaded>;
}

function JobView({ job }: { job: Job }) {
  const cancel = useCancelJob(job.id);
  const retry = useRetryJob(job.id);
  const navigate = useNavigate();
  const mayAsk = useMayAskFor(job.request);
  const mayCancel = mayAsk && isUnfinished(job);
  const mayRetry = mayAsk && !isUnfinished(job) && job.state !== 'succeeded';
  const runAgain = async () => navigate(`/jobs/${(await retry.mutateAsync()).id}`);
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
            {mayRetry && (
              <Confirm
                label="Retry…"
                className="button primary"
                title="Run this job again?"
                action="Retry the job"
                onConfirm={runAgain}
              >
                A new job has the same settings, and plans on the table as it is now.{' '}
                {!job.request.dryRun && SERVICES[job.service].purpose}
              </Confirm>
            )}
            <Link to={`/tables/${job.table.id}`} className="button">
              Open the table
            </Link>
          </>
        }
      />
      <Failure error={cancel.error} />
      <Notice tone={TONES[job.state]}>{isUnfinished(job) ? summaryOf(job) : job.reason}</Notice>
      {job.recovered.length > 0 && (
        <Notice tone="info">
          An attempt ended before it could report this work, so it is not in the receipt:
          {job.recovered.map((work) => (
            <p key={work}>{work}</p>
          ))}
        </Notice>
      )}
      <div className="job-overview">
        <StateTimeline job={job} />
        <Facts job={job} />
      </div>
      {job.receipt && <Receipt service={job.service} receipt={job.receipt} />}
      <JobBatches job={job} />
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
  const settings = describeSettings(job.request);
  return (
    <dl className="card figures quiet">
      <Figure
        label="Why it ran"
        value={job.cause}
        note={
          !job.cause.includes(job.requestedBy) && (
            <>
              Asked for by <bdi>{job.requestedBy}</bdi>
            </>
          )
        }
      />
      <Figure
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
      <Figure label="Choice of engine" value={job.engineReason ?? job.request.engine} />
    </dl>
  );
}
