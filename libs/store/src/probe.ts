import { withDeadline } from './deadline.ts';

export const PROBE_TIMEOUT_MS = 4000;

/** Gives a function that says whether a server answers `ask` in time. Callers at the same time share one question. */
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
