const CONCURRENCY = 64;
/**
 * An observation that takes longer than this stops counting against `CONCURRENCY`, so that slow tables cannot
 * take every slot.
 */
const SLOW_MS = 1000;
/**
 * Above this event loop utilization, observations are slow for lack of CPU, and more concurrency only delays
 * everything else.
 */
const SATURATED = 0.9;
const CONCURRENCY_WHEN_SATURATED = 32;
/**
 * Caps all observations under saturation, since they compete with requests for the few database connections.
 */
const MAX_WHEN_SATURATED = 96;

export interface RunningObservation {
  ageMs: number;
  wasRequested: boolean;
}

export interface FreeSlots {
  limit: number;
  /**
   * True if all slots are taken. Only explicitly requested observations may then start, since they need no
   * slot.
   */
  onlyRequested: boolean;
}

/** Returns how many observations may start, given those in progress and the event loop's utilization. */
export function freeSlotsBeside(running: RunningObservation[], utilization: number): FreeSlots {
  const isSaturated = utilization > SATURATED;
  const spare = Math.max(0, MAX_WHEN_SATURATED - running.length);
  const free = isSaturated
    ? Math.min(CONCURRENCY_WHEN_SATURATED - running.filter(({ wasRequested }) => !wasRequested).length, spare)
    : CONCURRENCY - running.filter(({ ageMs }) => ageMs < SLOW_MS).length;
  if (free > 0) return { limit: free, onlyRequested: false };
  const limit = isSaturated ? Math.min(CONCURRENCY, spare) : CONCURRENCY;
  return { limit, onlyRequested: true };
}
