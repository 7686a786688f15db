const CONCURRENCY = 64;
/** A look that takes longer goes on beside the lanes, so that slow tables cannot fill them. */
const SLOW_MS = 1000;
/** Above this use of the event loop, looks are slow for want of CPU, and more at once only delay everything else. */
const SATURATED = 0.9;
const CONCURRENCY_WHEN_SATURATED = 32;
/** Each waits for one of the few database connections, and so does every request. */
const MAX_WHEN_SATURATED = 96;

export interface LookUnderWay {
  ageMs: number;
  wasAsked: boolean;
}

export interface Room {
  most: number;
  /** The lanes are full, and a look that was asked for waits for none. */
  onlyAsked: boolean;
}

/** How many looks may begin, given the share of time for which the process is busy. */
export function roomBeside(looks: LookUnderWay[], utilization: number): Room {
  const isSaturated = utilization > SATURATED;
  const spare = Math.max(0, MAX_WHEN_SATURATED - looks.length);
  const free = isSaturated
    ? Math.min(CONCURRENCY_WHEN_SATURATED - looks.filter(({ wasAsked }) => !wasAsked).length, spare)
    : CONCURRENCY - looks.filter(({ ageMs }) => ageMs < SLOW_MS).length;
  if (free > 0) return { most: free, onlyAsked: false };
  const most = isSaturated ? Math.min(CONCURRENCY, spare) : CONCURRENCY;
  return { most, onlyAsked: true };
}
