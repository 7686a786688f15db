/**
 * Runs `work` for each item, several at once. After a failure it starts no more, waits for the running ones,
 * and throws the first error.
 */
export async function mapConcurrent<T>(
  concurrency: number,
  items: T[],
  work: (item: T, position: number) => Promise<unknown>,
): Promise<void> {
  const queue = items.entries();
  const failures: unknown[] = [];
  const runWorker = async (): Promise<void> => {
    for (const [position, item] of queue) {
      if (failures.length > 0) return;
      await work(item, position).catch((error: unknown) => failures.push(error));
    }
  };
  await Promise.all(Array.from({ length: concurrency }, runWorker));
  if (failures.length > 0) throw failures[0];
}

/** The consecutive ranges that cover `size` bytes. */
export function rangesOf(size: number, step: number): { offset: number; length: number }[] {
  return Array.from({ length: Math.ceil(size / step) }, (_, position) => ({
    offset: position * step,
    length: Math.min(step, size - position * step),
  }));
}
