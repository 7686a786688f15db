import type { Source } from '@laketender/contracts/ingestion-sources';
import type { Ingestion } from '@laketender/contracts/ingestions';
import type { ReactNode } from 'react';
import { Badge, type Tone } from '../components/feedback.tsx';
import { formatBytes, formatCount, formatSpan } from '../format.ts';

export const SOURCE_NAMES = {
  kafka: 'Kafka',
  rocketmq: 'RocketMQ',
  postgres: 'PostgreSQL',
  mysql: 'MySQL or MariaDB',
} as const;
export type SourceKind = keyof typeof SOURCE_NAMES;

const STATES: Record<Ingestion['state'], Tone> = {
  waiting: 'warn',
  copying: 'info',
  running: 'good',
  paused: 'neutral',
  failing: 'bad',
};

export function IngestionState({ state }: Pick<Ingestion, 'state'>): ReactNode {
  return <Badge tone={STATES[state]}>{state === 'waiting' ? 'waiting for a worker' : state}</Badge>;
}

export function describeSource(given: Ingestion['source']): string {
  const source = given as Source;
  if (source.kind === 'sample') return 'Sample data';
  return 'topic' in source
    ? `${SOURCE_NAMES[source.kind]} topic ${source.topic}`
    : `${SOURCE_NAMES[source.kind]} table ${source.database}.${source.table}`;
}

export function describeLag({ lag }: Ingestion): string {
  if (!lag) return '–';
  const behind = lag.records
    ? formatCount(lag.records, 'record')
    : lag.bytes
      ? `${formatBytes(lag.bytes)} of log`
      : '';
  return [behind, lag.seconds > 0 && formatSpan(lag.seconds * 1000)].filter(Boolean).join(', ') || 'None';
}
