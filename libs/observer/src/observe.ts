import type { Facts, PendingInstant } from '@laketender/contracts/facts';
import type { Observation } from '@laketender/contracts/timeline';
import type { Reading } from '@laketender/services/doctor/reading';
import type { TableView } from '@laketender/services/table-watch/table-watch';
import { markOf, movementSince } from '@laketender/services/table-watch/timeline-mark';
import { factsOf } from './facts.ts';
import { withLiveness } from './pending.ts';
import { observationOf } from './totals.ts';
import type { WatchContext } from './watches.ts';

/** The result of one full observation of a table. */
export interface TableState {
  /** The name in the table's properties. */
  name: string;
  timelineMark: string;
  facts: Facts;
  observation: Observation;
}

export type ObservationResult =
  | { found: 'no-change' }
  | { found: 'liveness'; pending: PendingInstant[] }
  | ({ found: 'all'; reading: Reading } & TableState);

/**
 * Observes a table, but reads it in full only if its timeline has changed since `mark`, or if `mark` is null.
 */
export async function observeIfChanged(
  from: WatchContext,
  mark: string | null,
  pending: PendingInstant[],
): Promise<ObservationResult> {
  const movement = mark === null ? undefined : await movementSince(from.storage, mark);
  if (movement !== null) {
    const view = await from.watch().observe(from.signal, movement);
    return { found: 'all', reading: view, ...(await stateOf(view, pending)) };
  }
  if (pending.length === 0) return { found: 'no-change' };
  return { found: 'liveness', pending: await withLiveness(from.storage, pending) };
}

export async function observeInFull({ watch, signal }: WatchContext): Promise<TableState> {
  return stateOf(await watch().observe(signal));
}

async function stateOf(view: TableView, pendingBefore?: PendingInstant[]): Promise<TableState> {
  const facts = await factsOf(view, pendingBefore);
  const { config, timeline } = view.table;
  return {
    name: config.name,
    timelineMark: markOf(timeline),
    facts,
    observation: observationOf(view, facts),
  };
}
