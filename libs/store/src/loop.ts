import { setTimeout as sleep } from 'node:timers/promises';

export interface Loop {
  /** Waits for the round in progress, and starts no other. */
  stop(): Promise<void>;
}

/**
 * Runs a round now, and again after each pause. A round that fails does not end the loop, and an outage
 * that fails every round in the same way is reported once.
 */
export function repeat(pauseMs: number, round: () => Promise<void>, onError: (error: Error) => void): Loop {
  const stopping = new AbortController();
  const running = (async () => {
    let lastFailure: string | undefined;
    while (!stopping.signal.aborted) {
      lastFailure = await round().then(
        () => undefined,
        (error: Error) => {
          if (error.message !== lastFailure) onError(error);
          return error.message;
        },
      );
      // The pause only rejects when it is cut short by `stop`.
      await sleep(pauseMs, undefined, { signal: stopping.signal }).catch(() => undefined);
    }
  })();
  return {
    stop: () => {
      stopping.abort();
      return running;
    },
  };
}
