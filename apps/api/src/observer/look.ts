import type { Facts, Observation, PendingInstant } from '@laketender/contracts';
import { markOf, movementSince, type Reading, type TableView } from '@laketender/table-format';
import { factsOf } from './facts.ts';
import { withSignsOfLife } from './pending.ts';
import { observationOf } from './totals.ts';
import type { Viewpoint } from './watches.ts';

/** The result of one full observation of a table. */
export interface Sighting {
  /** The name in the table's properties. */
  name: string;
  timelineMark: string;
  facts: Facts;
  observation: Observation;
}

export type Look =
  | { found: 'no-change' }
  | { found: 'signs-of-life'; pending: PendingInstant[] }
  | ({ found: 'all'; reading: Reading } & Sighting);

/**
 * Observes a table, but reads it in full only if its timeline has changed since `mark`, or if `mark` is null.
 */
export async function lookAgain(
  from: Viewpoint,
  mark: string | null,
  pending: PendingInstant[],
): Promise<Look> {
  const movement = mark === null ? undefined : await movementSince(from.storage, mark);
  if (movement !== null) {
    const view = await from.watch().look(from.signal, movement);
    return { found: 'all', reading: view, ...(await sightingOf(view, pending)) };
  }
  if (pending.length === 0) return { found: 'no-change' };
  return { found: 'signs-of-life', pending: await withSignsOfLife(from.storage, pending) };
}

export async function sight({ watch, signal }: Viewpoint): Promise<Sighting> {
  return sightingOf(await watch().look(signal));
}

async function sightingOf(view: TableView, pendingBefore?: PendingInstant[]): Promise<Sighting> {
  const facts = await factsOf(view, pendingBefore);
  const { config, timeline } = view.table;
  return {
    name: config.name,
    timelineMark: markOf(timeline),
    facts,
    observation: observationOf(view, facts),
  };
}
