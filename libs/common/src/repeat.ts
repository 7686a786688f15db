import { setTimeout as sleep } from 'node:timers/promises';

export interface Loop {
  /** Waits for the round in progress, and starts no other. */
  stop(): Promise<void>;
}

/**
 * Runs a round now, or with `pauseFirst` after a pause, and again after each pause. A round that fails does
 * not end the loop, and an outage that fails every round in the same way is reported once.
 */
export function repeat(
  pauseMs: number,
  round: () => Promise<void>,
  onError: (error: Error) => void,
  { pauseFirst = false } = {},
): Loop {
  const stopping = new AbortController();
  // The pause only rejects when it is cut short by `stop`.
  const pause = () => sleep(pauseMs, undefined, { signal: stopping.signal }).catch(() => undefined);
  const running = (async () => {
    let lastFailure: string | undefined;
    if (pauseFirst) await pause();
    while (!stopping.signal.aborted) {
      lastFailure = await round().then(
        () => undefined,
        (error: Error) => {
          if (error.message !== lastFailure) onError(error);
          return error.message;
        },
      );
      await pause();
    }
  })();
  return {
    stop: () => {
      stopping.abort();
      return running;
    },
  };
}
