import type { Health, Lock, Table } from '@laketender/contracts';
import type { ReactNode } from 'react';
import { Badge, type Tone } from '../components/feedback.tsx';

const LOCKS = {
  none: 'No other writer',
  filesystem: 'File-system lock',
  storage: 'Storage lock',
  zookeeper: 'ZooKeeper lock',
};

const HEALTH: Record<Health, { tone: Tone; label: string }> = {
  healthy: { tone: 'good', label: 'Healthy' },
  observed: { tone: 'neutral', label: 'Observed only' },
  warning: { tone: 'warn', label: 'Needs attention' },
  critical: { tone: 'bad', label: 'Critical' },
};

export function typeOf({ observation }: Table): string {
  return observation.type === 'MERGE_ON_READ' ? 'Merge on read' : 'Copy on write';
}

export function lockOf(lock: Lock | null): string {
  if (lock === null) return 'No lock declared';
  return LOCKS[lock.provider];
}

export function statusOf(table: Table): { tone: Tone; label: string } {
  if (table.observationError !== null) return { tone: 'bad', label: 'Unreadable' };
  if (table.paused) return { tone: 'neutral', label: 'Paused' };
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

export function explanationOf({ findings }: Table): string {
  return findings.map(({ summary }) => summary).join(' ') || 'Nothing needs attention.';
}
