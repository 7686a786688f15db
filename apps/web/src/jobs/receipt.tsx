import type { JobReceipt, PlanReceipt } from '@laketender/contracts/receipts';
import type { Service } from '@laketender/contracts/services/declarations';
import type { ReactNode } from 'react';
import { Comparison } from '../components/comparison.tsx';
import { Badge } from '../components/feedback.tsx';
import { Figure } from '../components/figures.tsx';
import { formatBytes, formatCount, formatDuration } from '../format.ts';
import { ReceiptDetails } from './receipt-details.tsx';
import { SERVICES, UPKEEP_STEPS } from './services.ts';

export function Receipt({ service, receipt }: { service: Service; receipt: JobReceipt }): ReactNode {
  const { before, after, rows, wallMs, cpuMs, engine, verified, plans } = receipt;
  return (
    <section className="stack" aria-label="Receipt">
      <h2>Receipt</h2>
      <div className="comparisons">
        <Change
          title={SERVICES[service].files}
          before={before.files}
          after={after.files}
          format={formatCount}
          isGain={service !== 'savepoint-deletion'}
        />
        <Change
          title="Size of those files"
          before={before.bytes}
          after={after.bytes}
          format={formatBytes}
          isGain={service !== 'savepoint-deletion'}
        />
      </div>
      <dl className="card figures">
        {rows !== undefined && verified ? (
          <Figure
            label="Rows verified"
            value={formatCount(rows)}
            note="read back and compared with the input"
          />
        ) : (
          <Figure
            label="Verified"
            value={verified ? 'Yes' : 'No'}
            note={verified && 'read back from storage'}
          />
        )}
        <Figure
          label="Time"
          value={formatDuration(wallMs)}
          note={`${formatDuration(cpuMs)} of CPU${engine === 'spark' ? ", without Spark's" : ''}`}
        />
        <Figure label="Engine" value={engine} />
      </dl>
      {plans.map((plan, position) => (
        <Step key={position} plan={plan} />
      ))}
    </section>
  );
}

interface ChangeProps {
  title: string;
  before: number;
  after: number;
  format: (value: number) => string;
  /** Whether a decrease is an improvement. */
  isGain: boolean;
}

function Change({ title, before, after, format, isGain }: ChangeProps) {
  const change = before > 0 ? Math.round((after / before - 1) * 100) : 0;
  const badge = change !== 0 && (
    <Badge
      tone={change < 0 && isGain ? 'good' : 'neutral'}
    >{`${change < 0 ? '−' : '+'}${Math.abs(change)}%`}</Badge>
  );
  return (
    <Comparison
      title={title}
      label={title}
      badge={badge}
      bars={[
        ['Before', before],
        ['After', after],
      ]}
      format={format}
    />
  );
}

function Step({ plan }: { plan: PlanReceipt }) {
  const title =
    'step' in plan
      ? UPKEEP_STEPS[plan.step]
      : plan.instant === null
        ? SERVICES[plan.service].name
        : 'Instant';
  return (
    <>
      <div className="row plan-heading">
        <h3>
          {title} <span className="mono">{plan.instant}</span>
        </h3>
        <Badge>planned by {plan.plannedBy === 'writer' ? 'the writer' : 'Laketender'}</Badge>
        {plan.rolledBackAttempt && <Badge tone="warn">an earlier attempt was rolled back</Badge>}
        {'sharing' in plan && plan.sharing && (
          <Badge>rewritten by {formatCount(plan.sharing.workers, 'worker')}</Badge>
        )}
        {'checksum' in plan && plan.checksum && (
          <small className="muted">
            Checksum <span className="mono">{plan.checksum}</span>
          </small>
        )}
      </div>
      <ReceiptDetails plan={plan} />
    </>
  );
}
