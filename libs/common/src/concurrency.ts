/**
 * Runs `work` for each item, several at once, and returns the results in the items' order. After a failure it
 * starts no more, waits for the running ones, and throws the first error. That wait is why this is not
 * `p-map`: a caller cleans up after a failure, and no write may still be under way when it does.
 */
export async function mapConcurrent<T, R>(
  concurrency: number,
  items: readonly T[],
  work: (item: T, position: number) => Promise<R>,
): Promise<R[]> {
  const queue = items.entries();
  const results: R[] = [];
  const failures: unknown[] = [];
  const runWorker = async (): Promise<void> => {
    for (const [position, item] of queue) {
      if (failures.length > 0) return;
      try {
        results[position] = await work(item, position);
      } catch (error) {
        failures.push(error);
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(concurrency, items.length) }, runWorker));
  if (failures.length > 0) throw failures[0];
  return results;
}
