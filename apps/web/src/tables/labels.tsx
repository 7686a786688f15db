import type { Decision, Lock, Table } from '@laketender/contracts';
import type { ReactNode } from 'react';
import { Badge, type Tone } from '../components/feedback.tsx';

const LOCKS = {
  none: 'No other writer',
  filesystem: 'File-system lock',
  storage: 'Storage lock',
  zookeeper: 'ZooKeeper lock',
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
  const hasPlans = withPendingPlans(table).length > 0;
  if (table.compaction.action === 'not-needed' && !hasPlans) return { tone: 'good', label: 'No backlog' };
  if (table.lock === null) return { tone: 'neutral', label: 'Observed only' };
  if (hasPlans) return { tone: 'info', label: 'Plan pending' };
  return { tone: 'warn', label: 'Log backlog' };
}

export function StatusBadge({ table }: { table: Table }): ReactNode {
  const { tone, label } = statusOf(table);
  return (
    <Badge tone={tone} title={table.observationError ?? explanationOf(table)}>
      {label}
    </Badge>
  );
}

/** Why services do or do not run: compaction, and any other that has a plan pending or is held up. */
export function explanationOf(table: Table): string {
  const blocked = table.cleaning.action === 'blocked' ? [table.cleaning] : [];
  return [
    ...new Set([table.compaction, ...withPendingPlans(table), ...blocked].map(({ reason }) => reason)),
  ].join(' ');
}

function withPendingPlans({ observation, compaction, clustering, cleaning }: Table): Decision[] {
  return [
    ...(observation.pendingCompactions.length > 0 ? [compaction] : []),
    ...(observation.pendingClusterings.length > 0 ? [clustering] : []),
    ...(observation.pendingCleans.length > 0 ? [cleaning] : []),
  ];
}
