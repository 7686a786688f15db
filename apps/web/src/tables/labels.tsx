import type { Finding, Health } from '@laketender/contracts/decisions';
import type { Table } from '@laketender/contracts/tables';
import { lockProviderOf, type LockSpec } from '@laketender/locks/lock-spec';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { Badge, type Tone } from '../components/feedback.tsx';

export const HEALTH: Record<Health, { tone: Tone; label: string }> = {
  healthy: { tone: 'good', label: 'Healthy' },
  observed: { tone: 'neutral', label: 'Observed only' },
  warning: { tone: 'warn', label: 'Needs attention' },
  critical: { tone: 'bad', label: 'Critical' },
};

export const SEVERITY_TONES: Record<Finding['severity'], Tone> = {
  critical: 'bad',
  high: 'warn',
  medium: 'warn',
  information: 'info',
};

export function typeOf({ observation }: Table): string {
  return observation.type === 'MERGE_ON_READ' ? 'Merge on read' : 'Copy on write';
}

export function lockOf(lock: LockSpec | null): string {
  if (lock === null) return 'No lock declared';
  return lockProviderOf(lock).form.label;
}

function statusOf(table: Table): { tone: Tone; label: string } {
  if (table.observationError !== null) return { tone: 'bad', label: 'Unreadable' };
  if (table.paused && table.health !== 'critical' && table.health !== 'warning')
    return { tone: 'neutral', label: 'Paused' };
  return HEALTH[table.health];
}

export function StatusBadge({ table }: { table: Table }): ReactNode {
  const { tone, label } = statusOf(table);
  return (
    <Badge tone={tone} title={table.observationError ?? explanationOf(table)}>
      {label}
    </Badge>
  );
}

function explanationOf({ findings }: Table): string {
  return findings.map(({ summary }) => summary).join(' ') || 'Nothing needs attention.';
}

/** Shows tags, each as a link to the list of the tables that have that tag. */
export function Tags({ tags }: { tags: string[] }): ReactNode {
  return tags.map((tag) => (
    <Link key={tag} className="tag" to={`/?${new URLSearchParams({ tag })}`}>
      <bdi>{tag}</bdi>
    </Link>
  ));
}
