import type { Finding } from '@laketender/contracts/decisions';
import { isDoctorRule } from '@laketender/contracts/doctor';
import type { Table } from '@laketender/contracts/tables';
import { CircleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { SEVERITY_TONES } from './labels.tsx';

const TO_SETTINGS = { tab: 'settings', label: 'Open the settings' };

/** For each rule, the tab of the table's page on which to start fixing its finding. */
const NEXT_STEPS: Record<string, { tab: string; label: string }> = {
  'no-lock': TO_SETTINGS,
  'service-run-by-others': TO_SETTINGS,
  'jobs-failing': { tab: 'jobs', label: 'See the jobs' },
  'jobs-skipped': { tab: 'jobs', label: 'See the jobs' },
  'held-back': { tab: 'services', label: 'See why' },
  'objective-missed': { tab: 'services', label: 'See why' },
};

export function nextStepOf({ rule, repairable }: Finding): { tab: string; label: string } | undefined {
  if (!isDoctorRule(rule)) return NEXT_STEPS[rule];
  return { tab: 'doctor', label: repairable ? 'See the repair' : 'See the cause' };
}

export function keyOf({ rule, service, summary }: Finding): string {
  return `${rule} ${service} ${summary}`;
}

export function Findings({ table }: { table: Table }): ReactNode {
  if (table.findings.length === 0) return null;
  return (
    <section className="card findings" aria-label="Findings">
      <ul>
        {table.findings.map((finding) => (
          <FindingRow key={keyOf(finding)} tableId={table.id} finding={finding} />
        ))}
      </ul>
    </section>
  );
}

interface FindingRowProps {
  tableId: string;
  finding: Finding;
  /** The table's name, for a list in which it is not obvious which table the finding is about. */
  children?: ReactNode;
}

/** Shows one finding: what is wrong, why, and what to do. */
export function FindingRow({ tableId, finding, children }: FindingRowProps): ReactNode {
  const step = nextStepOf(finding);
  return (
    <li className={SEVERITY_TONES[finding.severity]}>
      <CircleAlert size={16} role="img" aria-label={`Severity: ${finding.severity}`} />
      {children && <div className="subject">{children}</div>}
      <div className="words">
        <strong>{finding.summary}</strong>
        <span className="muted">
          {/* The doctor's evidence can be long, and has a tab of its own. */}
          {!isDoctorRule(finding.rule) && finding.evidence} {finding.remedy}
        </span>
      </div>
      {step && (
        <Link className="button" to={`/tables/${tableId}?tab=${step.tab}`}>
          {step.label}
        </Link>
      )}
    </li>
  );
}
