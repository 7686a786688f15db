import * as format from '@laketender/table-format';
import type { HudiTable, Instant, Reach } from '@laketender/table-format';

// A service that replaces file groups must stay clear of every write to them, whose rows would go with them.

/** A write reached file groups that we were about to replace or change. The writer comes first, so we committed nothing. */
export class ConflictError extends format.LaketenderError {}

export type Reaches = (reach: Reach) => boolean;

/**
 * Where the pending writes and services go, but for the instant `own`. Refuses while a live write has not said
 * yet where it goes, since a plan that it has not seen makes it fail.
 */
export async function pendingReaches(table: HudiTable, hasWriters: boolean, own?: string): Promise<Reach[]> {
  const reaches: Reach[] = [];
  for (const instant of table.timeline.pendingWrites.filter(({ time }) => time !== own)) {
    const reach = await format.reachOf(table, instant);
    if (reach) reaches.push(reach);
    else if (hasWriters && (await isAlive(table, instant))) {
      throw new format.RefusedError(
        `${table.storage.location}: the write ${instant.time} is in flight, and may be about to change any file ` +
          'group. Try again between writes.',
      );
    }
  }
  return reaches;
}

/** The first write but `own` that `reaches` our file groups, and that is not among the `known` ones. */
export async function firstConflict(
  table: HudiTable,
  own: string,
  isKnown: (completed: Instant) => boolean,
  reaches: Reaches,
): Promise<Instant | undefined> {
  const { completedWrites, pendingWrites } = table.timeline;
  for (const instant of [...completedWrites.filter((write) => !isKnown(write)), ...pendingWrites]) {
    const reach = instant.time === own ? null : await format.reachOf(table, instant);
    if (reach && reaches(reach)) return instant;
  }
  return undefined;
}

/** To be called under the lock, before the commit. `read` is the table from which the service took its inputs. */
export async function assertNoConflict(
  now: HudiTable,
  read: HudiTable,
  own: string,
  reaches: Reaches,
): Promise<void> {
  const conflict = await firstConflict(now, own, ({ time }) => read.timeline.isCommitted(time), reaches);
  if (!conflict) return;
  throw new ConflictError(
    `${now.storage.location}: ${own} was not committed, since the ${conflict.action} ${conflict.time} changes file ` +
      'groups that it would replace.',
  );
}

export async function isAlive({ storage, timeline }: HudiTable, instant: Instant): Promise<boolean> {
  const sign =
    (await storage.stat(`.hoodie/.heartbeat/${instant.time}`)) ??
    (await storage.stat(timeline.pathOf(instant)));
  return sign !== null && storage.now() - sign.modifiedMs < format.DEFAULT_TIMING.hudiExpiryMs;
}
