import type { NewJobBody } from '@laketender/contracts/job-requests';
import { whyAdminOnly } from '@laketender/contracts/job-roles';
import type { Job } from '@laketender/contracts/jobs';
import type { Preview } from '@laketender/contracts/plans';
import { useState, type ReactNode } from 'react';
import { Link } from 'react-router';
import { useMayAskFor } from '../api/caller.ts';
import { isUnfinished, useJob } from '../api/jobs.ts';
import { Loaded, Notice, Spinner } from '../components/feedback.tsx';
import { JobStateBadge, summaryOf, TONES } from '../jobs/labels.tsx';
import { describeLoss } from '../jobs/plan-words.ts';
import { PreviewPlans } from '../jobs/preview.tsx';
import { SERVICES } from '../jobs/services.ts';

interface Confirming {
  isBusy: boolean;
  onConfirm: (request: NewJobBody) => void;
}

export function DryRun({ id, ...confirming }: Confirming & { id: string }): ReactNode {
  return (
    <Loaded query={useJob(id)}>
      {(job) => (
        <section className="stack" aria-label="Dry run">
          <div className="row">
            <h2>Dry run</h2>
            <JobStateBadge job={job} />
            <span className="grow" />
            <Link to={`/jobs/${job.id}`}>See its log</Link>
          </div>
          {job.preview ? (
            <>
              <p className="muted">
                {job.reason} {job.engineReason}
              </p>
              <PreviewPlans preview={job.preview} />
              <Confirmation job={job} preview={job.preview} {...confirming} />
            </>
          ) : (
            <Notice tone={TONES[job.state]}>{isUnfinished(job) ? summaryOf(job) : job.reason}</Notice>
          )}
        </section>
      )}
    </Loaded>
  );
}

function Confirmation({ job, preview, isBusy, onConfirm }: Confirming & { job: Job; preview: Preview }) {
  const request = {
    ...job.request,
    dryRun: false,
    ...(job.service === 'restore' && { lastWrite: preview.lastWrite }),
  } as NewJobBody;
  const [isAccepted, setAccepted] = useState(false);
  const loss = describeLoss(job.service, preview.plans);
  const isAllowed = useMayAskFor(request);
  return (
    <>
      {loss && (
        <Notice tone="warn">
          {loss}{' '}
          {job.service === 'restore'
            ? 'If a newer write appears, nothing is done.'
            : 'The job plans afresh, so new writes can change this.'}
        </Notice>
      )}
      {isAllowed ? (
        <div className="row spread">
          {loss && (
            <label className="switch">
              <input
                type="checkbox"
                checked={isAccepted}
                onChange={(event) => setAccepted(event.target.checked)}
              />{' '}
              I have read what will be deleted
            </label>
          )}
          <button
            className={loss ? 'button primary destructive' : 'button primary'}
            disabled={isBusy || (loss !== undefined && !isAccepted)}
            onClick={() => onConfirm(request)}
          >
            {isBusy && <Spinner />} {SERVICES[job.service].verb}
          </button>
        </div>
      ) : (
        <Notice tone="neutral">{whyAdminOnly(request)}, so only an admin can confirm it.</Notice>
      )}
    </>
  );
}
