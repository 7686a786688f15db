import { INGESTION_STATES, type Ingestion } from '@laketender/contracts/ingestions';
import type { Store } from '@laketender/store/store';
import { Counter, Gauge, type Registry } from 'prom-client';
import { type Teams } from '../auth/teams.ts';
import { toIngestion } from './to-ingestion.ts';

const GAUGES: [name: string, help: string, of: (ingestion: Ingestion) => number | null | undefined][] = [
  ['lag_records', 'Messages that are not committed yet.', ({ lag }) => lag?.records],
  ['lag_bytes', "Bytes of a database's log that are not read yet.", ({ lag }) => lag?.bytes],
  ['lag_seconds', 'Age of the oldest record that is read and not committed.', ({ lag }) => lag?.seconds],
  ['records_per_second', 'Records read, over the last minute.', ({ recordsPerSecond }) => recordsPerSecond],
  ['dead_letters', 'Records that were set aside.', ({ deadLetters }) => deadLetters],
  [
    'last_commit_timestamp_seconds',
    'When it last committed.',
    ({ lastCommit }) => lastCommit && Date.parse(lastCommit.at) / 1000,
  ],
  [
    'last_comparison_timestamp_seconds',
    'When a comparison with its source last ended.',
    ({ lastComparison }) =>
      lastComparison?.finishedAt ? Date.parse(lastComparison.finishedAt) / 1000 : null,
  ],
  [
    'last_comparison_repaired_rows',
    'Rows that the last comparison with its source wrote or deleted.',
    ({ lastComparison }) => lastComparison && lastComparison.written + lastComparison.removed,
  ],
  [
    'last_error_timestamp_seconds',
    'When it last failed.',
    ({ lastError }) => lastError && Date.parse(lastError.at) / 1000,
  ],
];

export class IngestionMetrics {
  private readonly gauges: Gauge[];
  private readonly states: Gauge;
  private readonly records: Counter;

  constructor(registry: Registry) {
    const about = (name: string, help: string, ...labels: string[]) => ({
      name: `laketender_ingestion_${name}`,
      help,
      labelNames: ['ingestion', ...labels],
      registers: [registry],
    });
    this.gauges = GAUGES.map(([name, help]) => new Gauge(about(name, help)));
    this.states = new Gauge(about('state', '1 for the state that an ingestion is in.', 'state'));
    this.records = new Counter(about('records_total', 'Records committed.'));
  }

  async measure(store: Store, caller: Teams): Promise<void> {
    const rows = await store.ingestions.list(caller.teams);
    for (const each of rows.map(toIngestion)) {
      const labels = { ingestion: each.name };
      this.records.inc(labels, each.records);
      for (const state of INGESTION_STATES)
        this.states.set({ ...labels, state }, Number(state === each.state));
      for (const [position, [, , of]] of GAUGES.entries()) {
        const value = of(each);
        if (typeof value === 'number') this.gauges[position]!.set(labels, value);
      }
    }
  }
}
