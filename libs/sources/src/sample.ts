import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { SampleSource } from '@laketender/contracts/ingestion-sources';
import type { InputRow } from '@laketender/table-format/record/change';
import { parseColumnType } from '@laketender/table-format/record/column-types';
import { jsonText } from '@laketender/table-format/record/json';
import type { Entry, Stream } from './stream.ts';

const ORDERS = 2000;
const REGIONS = ['east', 'north', 'west'];
const STATES = ['new', 'paid', 'packed', 'sent', 'returned'];
const TYPES = {
  id: 'string',
  version: 'long',
  region: 'string',
  state: 'string',
  amount: 'decimal(9,2)',
  changed_at: 'timestamp',
  note: 'string',
};
const POLL_MS = 250;

/** Made-up changes to a fixed set of orders, so the table stays small. */
export class SampleStream implements Stream {
  readonly columns = Object.entries(TYPES).map(([name, type]) => ({ name, type: parseColumnType(type) }));
  readonly hasMoved = false;
  readonly isCopying = false;
  position: number;
  private owed = 0;

  constructor(
    private readonly source: SampleSource,
    position: unknown,
  ) {
    this.position = Number(position ?? 0);
  }

  async poll(): Promise<Entry[]> {
    await sleep(POLL_MS);
    this.owed += (this.source.recordsPerSecond * POLL_MS) / 1000;
    const entries: Entry[] = [];
    // All orders are created at the start, so that later records are updates, which go to log files.
    for (
      ;
      this.position < this.source.records && (this.position < ORDERS || this.owed >= 1);
      this.position++
    ) {
      if (this.position >= ORDERS) this.owed--;
      const row = orderAt(this.position);
      entries.push({
        place: `record ${this.position}`,
        decode: () => ({ changes: [{ op: 'upsert', row }] }),
        payload: () => Buffer.from(jsonText(row)),
      });
    }
    return entries;
  }

  acknowledge(): void {}

  lag(): ReturnType<Stream['lag']> {
    return Promise.resolve({ records: 0, bytes: null });
  }

  close(): Promise<void> {
    return Promise.resolve();
  }
}

function orderAt(version: number): InputRow {
  const drawn = createHash('md5').update(String(version)).digest();
  const number = version < ORDERS ? version : drawn.readUInt32BE(0) % ORDERS;
  return {
    id: `order-${String(number).padStart(4, '0')}`,
    version,
    region: REGIONS[number % REGIONS.length],
    state: STATES[drawn[4]! % STATES.length],
    amount: (drawn.readUInt16BE(5) / 100).toFixed(2),
    changed_at: new Date().toISOString(),
    note: 'sample data',
  };
}
