import { shareMemory } from './memory.ts';
import { Workbench } from './workbench.ts';

export interface WorkshopOptions {
  memoryBytes: number;
  signal?: AbortSignal | undefined;
  /** Whether spare cores may add threads to the items in progress, whose rows then lose their order. */
  sharesItems?: boolean;
}

/**
 * Does `work` for each item, in as many DuckDB sessions as the cores and the memory allow. The first failure
 * stops the other sessions, and is thrown once none of them is writing any more.
 */
export async function onWorkbenches<T, R>(
  items: T[],
  options: WorkshopOptions,
  work: (bench: Workbench, item: T) => Promise<R>,
): Promise<R[]> {
  if (items.length === 0) return [];
  const { benches, memoryBytes, threads } = shareMemory(options.memoryBytes, items.length);
  const failure = new AbortController();
  const signal = AbortSignal.any([failure.signal, ...(options.signal ? [options.signal] : [])]);
  const queue = items.entries();
  const results: R[] = [];

  async function workThroughQueue(): Promise<void> {
    const bench = await Workbench.open({ memoryBytes, signal, threads: options.sharesItems ? threads : 1 });
    try {
      for (const [position, item] of queue) {
        signal.throwIfAborted();
        results[position] = await work(bench, item);
        await bench.clear();
      }
      await bench.settle();
    } finally {
      await bench.close();
    }
  }

  await Promise.all(
    Array.from({ length: benches }, () => workThroughQueue().catch((error: unknown) => failure.abort(error))),
  );
  signal.throwIfAborted();
  return results;
}
