import type { Finding } from '@laketender/contracts/decisions';
import { isDoctorRule, type Examination } from '@laketender/contracts/doctor';
import type { DoctorRule } from '@laketender/contracts/doctor-rules';
import type { Table } from '@laketender/contracts/tables';
import { Stethoscope } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useNavigate } from 'react-router';
import { useCanOperate } from '../api/caller.ts';
import { useChange } from '../api/change.ts';
import { requestFullCheck, useExamination } from '../api/doctor.ts';
import { useSubmitJob } from '../api/jobs.ts';
import { Badge, Empty, Failure, Loaded, Notice, Spinner } from '../components/feedback.tsx';
import { Figure, RelativeTime } from '../components/figures.tsx';
import { formatCount } from '../format.ts';
import { DryRun } from '../run/dry-run.tsx';
import { keyOf, nextStepOf } from './findings.tsx';
import { SEVERITY_TONES } from './labels.tsx';

export function Doctor({ table }: { table: Table }): ReactNode {
  return (
    <Loaded query={useExamination(table)}>
      {(examination) => (
        <>
          <Summary table={table} examination={examination} />
          {examination.findings.length === 0 && (
            <Empty title="The doctor has found nothing wrong">
              {examination.checkup.at === null && <p>No full check has run yet.</p>}
            </Empty>
          )}
          {examination.findings.map((finding) => (
            <FindingCard key={keyOf(finding)} table={table} finding={finding} />
          ))}
        </>
      )}
    </Loaded>
  );
}

function Summary({ table, examination }: { table: Table; examination: Examination }) {
  const { score, findings, examinedAt, checkup } = examination;
  const ask = useChange(() => requestFullCheck(table));
  const when = (iso: string | null) => (iso ? <RelativeTime iso={iso} /> : 'Not yet');
  return (
    <>
      <dl className="card figures quiet">
        <Figure
          label="Health score"
          value={`${score} of 100`}
          note={formatCount(findings.length, 'finding')}
        />
        <Figure label="Last quick check" value={when(examinedAt)} note="whenever the timeline changes" />
        <Figure label="Last full check" value={when(checkup.at)} note="lists storage and counts rows" />
      </dl>
      {useCanOperate() && (
        <div className="row">
          <button className="button" disabled={ask.isPending || checkup.isDue} onClick={() => ask.mutate()}>
            {checkup.isDue ? <Spinner /> : <Stethoscope size={16} />} Check now
          </button>
          <span className="muted" aria-live="polite">
            {checkup.isDue
              ? `A worker of the pool ${table.pool} is asked to check it.`
              : 'A full check only reads.'}
          </span>
        </div>
      )}
      <Failure error={ask.error} />
      {checkup.error && <Notice tone="warn">The last full check failed: {checkup.error}</Notice>}
      {checkup.unchecked.length > 0 && (
        <Notice tone="neutral">
          Not checked: {checkup.unchecked.map(({ rule }) => rule).join(', ')}. {checkup.unchecked[0]?.reason}
        </Notice>
      )}
    </>
  );
}

function FindingCard({ table, finding }: { table: Table; finding: Finding }) {
  const { rule, severity, summary, evidence, cause, remedy, repairable } = finding;
  const step = isDoctorRule(rule) ? undefined : nextStepOf(finding);
  const parts = Object.entries({ Evidence: evidence, Cause: cause, Remedy: remedy });
  return (
    <section className="card diagnosis" aria-label={summary}>
      <div className="row">
        <Badge tone={SEVERITY_TONES[severity]}>{severity}</Badge>
        <h2 className="grow">{summary}</h2>
        <span className="mono muted">{rule}</span>
      </div>
      <dl>
        {parts.map(
          ([label, text]) =>
            text && (
              <div key={label}>
                <dt>{label}</dt>
                <dd>{text}</dd>
              </div>
            ),
        )}
      </dl>
      {step && <Link to={`?tab=${step.tab}`}>{step.label}</Link>}
      {repairable && isDoctorRule(rule) && <Repair table={table} rule={rule} />}
    </section>
  );
}

function Repair({ table, rule }: { table: Table; rule: DoctorRule }) {
  const [dryRun, real] = [useSubmitJob(table.id), useSubmitJob(table.id)];
  const navigate = useNavigate();
  if (!useCanOperate()) return null;
  return (
    <>
      {dryRun.data ? (
        <DryRun
          id={dryRun.data.id}
          isBusy={real.isPending}
          onConfirm={(request) =>
            real.mutate(request, { onSuccess: ({ id }) => void navigate(`/jobs/${id}`) })
          }
        />
      ) : (
        <div className="row">
          <button
            className="button primary"
            disabled={dryRun.isPending}
            onClick={() => dryRun.mutate({ service: 'repair', rule, dryRun: true })}
          >
            Preview the repair
          </button>
          <span className="muted">Nothing is written until you confirm.</span>
        </div>
      )}
      <Failure error={dryRun.error ?? real.error} />
    </>
  );
}
