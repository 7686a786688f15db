/** Calls `onExpiry` after `ms`, unless the returned function is called first. */
export function startDeadline(ms: number, onExpiry: () => void): () => void {
  let expiry: NodeJS.Immediate | undefined;
  // After this process was paused, timers run before sockets are read. `setImmediate` lets an answer that has
  // already arrived count.
  const timer = setTimeout(() => (expiry = setImmediate(onExpiry)), ms);
  return () => {
    clearTimeout(timer);
    clearImmediate(expiry);
  };
}

/** Stops waiting for `work` after `ms`. The work itself goes on. */
export function withDeadline<T>(work: Promise<T>, ms: number, errorOnExpiry: () => Error): Promise<T> {
  return new Promise((resolve, reject) => {
    const cancel = startDeadline(ms, () => reject(errorOnExpiry()));
    work.finally(cancel).then(resolve, reject);
  });
}
