const LANES = 64;
/** A look that takes longer goes on beside the lanes, so that slow tables cannot fill them. */
const SLOW_MS = 1000;
/** Above this use of the event loop, looks are slow for want of CPU, and more at once only delay everything else. */
const SATURATED = 0.9;
const LANES_WHEN_SATURATED = 32;
const MOST_WHEN_SATURATED = 256;

export interface Room {
  most: number;
  /** The lanes are full, and a look that was asked for waits for none. */
  onlyAsked: boolean;
}

/** How many looks may begin, given the ages of those under way, and the share of time for which the process is busy. */
export function roomBeside(agesMs: number[], utilization: number): Room {
  const isSaturated = utilization > SATURATED;
  const free = isSaturated
    ? LANES_WHEN_SATURATED - agesMs.length
    : LANES - agesMs.filter((ms) => ms < SLOW_MS).length;
  if (free > 0) return { most: free, onlyAsked: false };
  const most = isSaturated ? Math.max(0, Math.min(LANES, MOST_WHEN_SATURATED - agesMs.length)) : LANES;
  return { most, onlyAsked: true };
}
