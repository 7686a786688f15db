import { withDeadline } from './deadline.ts';

export const PROBE_TIMEOUT_MS = 4000;

/**
 * Returns a function that tells whether a server answers `ask` in time. Concurrent callers share one request.
 */
export function probeOf(ask: () => Promise<unknown>, timeoutMs = PROBE_TIMEOUT_MS): () => Promise<boolean> {
  let pending: Promise<boolean> | undefined;
  return () =>
    (pending ??= withDeadline(ask(), timeoutMs, () => new Error('No answer.'))
      .then(
        () => true,
        () => false,
      )
      .finally(() => (pending = undefined)));
}
