import { pause } from './pause.ts';

/** A delay that starts at `firstMs`, and doubles with each failure up to `maxMs`. */
export interface Backoff {
  firstMs: number;
  maxMs: number;
}

export interface RetryOptions {
  /** Whether another attempt can succeed after this error. */
  shouldRetry: (error: unknown) => boolean;
  /** Without a backoff, the next attempt starts at once. */
  backoff?: Backoff;
  maxAttempts?: number;
  /** A failure later than this after the start of the first attempt is final. */
  timeoutMs?: number;
  /** Ends the delay between two attempts. It never discards the result of an attempt that succeeded. */
  signal?: AbortSignal | undefined;
  onRetry?: (error: unknown) => void;
}

/**
 * Runs `work` until it succeeds, and throws its last error once the options allow no further attempt. Each
 * delay varies by half its length either way, so that processes that failed together do not retry together.
 */
export async function retry<T>(work: () => Promise<T>, options: RetryOptions): Promise<T> {
  const { shouldRetry, backoff, maxAttempts = Infinity, timeoutMs = Infinity, signal, onRetry } = options;
  const giveUpAt = performance.now() + timeoutMs;
  for (let attempt = 1; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (!shouldRetry(error) || attempt >= maxAttempts || performance.now() > giveUpAt) throw error;
      onRetry?.(error);
      if (backoff) await pause(delayAfter(attempt, backoff) * (0.5 + Math.random()), signal);
    }
  }
}

/** Calls `isDone` until it returns true, and returns false if it still has not after `timeoutMs`. */
export async function pollUntil(
  isDone: () => boolean | Promise<boolean>,
  { backoff, timeoutMs = Infinity }: { backoff: Backoff; timeoutMs?: number },
): Promise<boolean> {
  const giveUpAt = performance.now() + timeoutMs;
  for (let attempt = 1; !(await isDone()); attempt++) {
    if (performance.now() > giveUpAt) return false;
    await pause(delayAfter(attempt, backoff));
  }
  return true;
}

/** A backoff that does not grow. */
export function every(ms: number): Backoff {
  return { firstMs: ms, maxMs: ms };
}

function delayAfter(failures: number, { firstMs, maxMs }: Backoff): number {
  return Math.min(firstMs * 2 ** (failures - 1), maxMs);
}
