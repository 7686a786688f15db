import type { Lock, Table } from '@laketender/contracts';
import type { ReactNode } from 'react';
import { Badge, type Tone } from '../components/feedback.tsx';

export function typeOf({ observation }: Table): string {
  return observation.type === 'MERGE_ON_READ' ? 'Merge on read' : 'Copy on write';
}

export function lockOf(lock: Lock | null): string {
  if (lock === null) return 'No lock declared';
  return lock.provider === 'none' ? 'No other writer' : 'File-system lock';
}

export function statusOf(table: Table): { tone: Tone; label: string } {
  if (table.observationError !== null) return { tone: 'bad', label: 'Unreadable' };
  if (table.paused) return { tone: 'neutral', label: 'Paused' };
  if (table.compaction.action === 'not-needed') return { tone: 'good', label: 'No backlog' };
  if (table.lock === null) return { tone: 'neutral', label: 'Observed only' };
  if (table.observation.pendingCompactions.length > 0) return { tone: 'info', label: 'Plan pending' };
  return { tone: 'warn', label: 'Log backlog' };
}

export function StatusBadge({ table }: { table: Table }): ReactNode {
  const { tone, label } = statusOf(table);
  return (
    <Badge tone={tone} title={table.observationError ?? table.compaction.reason}>
      {label}
    </Badge>
  );
}
