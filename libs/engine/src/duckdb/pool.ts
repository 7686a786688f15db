import { shareMemory } from './memory.ts';
import { DuckDbSession } from './session.ts';

export interface DuckDbPoolOptions {
  memoryBytes: number;
  signal?: AbortSignal | undefined;
  /** Whether spare cores may add threads to the items in progress, whose rows then lose their order. */
  sharesItems?: boolean;
}

/**
 * Does `work` for each item, in as many DuckDB sessions as the cores and the memory allow. The first failure
 * stops the other sessions, and is thrown once none of them is writing any more.
 */
export async function onDuckDbPool<T, R>(
  items: T[],
  options: DuckDbPoolOptions,
  work: (db: DuckDbSession, item: T) => Promise<R>,
): Promise<R[]> {
  if (items.length === 0) return [];
  const { sessions, memoryBytes, threads } = shareMemory(options.memoryBytes, items.length);
  const failure = new AbortController();
  const signal = AbortSignal.any([failure.signal, ...(options.signal ? [options.signal] : [])]);
  const queue = items.entries();
  const results: R[] = [];

  async function workThroughQueue(): Promise<void> {
    const db = await DuckDbSession.open({ memoryBytes, signal, threads: options.sharesItems ? threads : 1 });
    try {
      for (const [position, item] of queue) {
        signal.throwIfAborted();
        results[position] = await work(db, item);
        await db.clear();
      }
      await db.awaitBackground();
    } finally {
      await db.close();
    }
  }

  await Promise.all(
    Array.from({ length: sessions }, () =>
      workThroughQueue().catch((error: unknown) => failure.abort(error)),
    ),
  );
  signal.throwIfAborted();
  return results;
}
