import { DAY, HOUR, MINUTE } from '@laketender/common/durations';
/**
 * History is kept at all of these resolutions, the finer ones for a shorter time. Each time step keeps its
 * last sample.
 */
export const STEPS = [
  { stepMs: MINUTE, spanMs: 3 * HOUR },
  { stepMs: 10 * MINUTE, spanMs: DAY },
  { stepMs: HOUR, spanMs: 7 * DAY },
  { stepMs: DAY, spanMs: Infinity },
];

export interface Range {
  stepMs: number;
  /** The start times of the first step and of the current step. */
  firstMs: number;
  lastMs: number;
  nowMs: number;
}

/** Returns the range of the last `hours`, at the finest resolution that is kept for that long. */
export function rangeOf(hours: number, nowMs: number): Range {
  const stepMs = STEPS.find(({ spanMs }) => hours * HOUR <= spanMs)?.stepMs ?? DAY;
  return {
    stepMs,
    firstMs: startOf(nowMs - hours * HOUR, stepMs) + stepMs,
    lastMs: startOf(nowMs, stepMs),
    nowMs,
  };
}

export function startOf(ms: number, stepMs: number): number {
  return Math.floor(ms / stepMs) * stepMs;
}

/**
 * Returns the sample in effect at the end of each step, given samples in time order. A table is sampled only
 * when it changes, so a sample applies until the next. Steps before the first sample are left out.
 */
export function carryForward<S extends { at: Date }>(
  samples: S[],
  range: Range,
): { atMs: number; sample: S }[] {
  const { stepMs, firstMs, lastMs, nowMs } = range;
  const points: { atMs: number; sample: S }[] = [];
  for (let start = firstMs; start <= lastMs; start += stepMs) {
    const sample = samples.findLast(({ at }) => at.getTime() <= start);
    if (sample) points.push({ atMs: Math.min(start + stepMs, nowMs), sample });
  }
  return points;
}
