import type { ClaimedObservation } from '@laketender/store/repositories/observation-repository';

/**
 * Between observations, an idle table waits a tenth of the time for which it has been idle, and at most ten times as
 * long as a busy table.
 */
const IDLE_SHARE = 0.1;
const MAX_PAUSES = 10;
const WAKES_PER_INTERVAL = 4;

export function pauseAfter(idleMs: number, everyMs: number): number {
  return Math.min(Math.max(idleMs * IDLE_SHARE, everyMs), everyMs * MAX_PAUSES);
}

/** When to observe a table next, after an observation that found no change. */
export function nextAfterIdle(
  { startedAt, changedAt, streamPauseMs, maxPauseMs }: ClaimedObservation,
  everyMs: number,
): Date {
  const pauseMs = streamPauseMs ?? pauseAfter(startedAt.getTime() - changedAt.getTime(), everyMs);
  if (maxPauseMs !== null || pauseMs < everyMs)
    return new Date(startedAt.getTime() + Math.min(pauseMs, maxPauseMs ?? Infinity));
  // Tables fall due together, so that their observer wakes only a few times in each interval.
  const stepMs = everyMs / WAKES_PER_INTERVAL;
  return new Date(Math.floor((startedAt.getTime() + pauseMs) / stepMs) * stepMs);
}
