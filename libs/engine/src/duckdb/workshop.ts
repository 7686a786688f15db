import { shareMemory } from './memory.ts';
import { Workbench } from './workbench.ts';

export interface WorkshopOptions {
  memoryBytes: number;
  signal?: AbortSignal | undefined;
  /** Whether cores that no item of their own keeps busy may join in on the others, whose rows then lose their order. */
  sharesItems?: boolean;
}

/**
 * Does `work` for each item, on as many workbenches as the cores and the memory allow. The first failure stops
 * the others, and is raised once none of them is writing any more.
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
